"""The TIFFs that instruments write: any number type, any number of bands, and stacks of channels."""

import io
import logging
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewpix.arrays import Array
from fewpix.errors import UnreadableError
from fewpix.images.rendering import Raster, Rendering

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_DECODED_BYTES = 2**30 + 2**28

_NO_DATA_TAG, _ORIENTATION_TAG = 42113, 274
_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB = 0, 1, 2
_PREMULTIPLIED_ALPHA, _ALPHA = _ALPHAS = (1, 2)  # of the kinds of extra sample
_PILLOWS_COMPRESSIONS = (1, 5, 6, 7, 8, 32773, 32946)
_MOST_UNNAMED_BANDS = 32  # along an axis that the file gives no meaning


@dataclass(frozen=True)
class InstrumentTiff:
    """Its first picture: the first time point and depth, with all its channels."""

    series: Any  # tifffile's

    @classmethod
    def open(cls, content: bytes) -> "InstrumentTiff | None":
        """`None` for what any viewer shows rightly, which Pillow then reads."""
        import tifffile

        logging.getLogger("tifffile").setLevel(logging.CRITICAL)
        # An OME file may name others that hold more of its planes. They are photos of their own.
        series = tifffile.TiffFile(io.BytesIO(content), _multifile=False).series[0]
        page = series.keyframe
        if page.photometric not in (_MIN_IS_WHITE, _MIN_IS_BLACK, _RGB) or page.bitspersample < 8:
            return None
        colours = page.samplesperpixel - sum(kind == _PREMULTIPLIED_ALPHA for kind in page.extrasamples)
        plain = page.dtype == np.uint8 and colours == (3 if page.photometric == _RGB else 1)
        is_stack = series.ndim > page.ndim and page.samplesperpixel == 1
        return None if plain and not is_stack and page.compression in _PILLOWS_COMPRESSIONS else cls(series)

    @property
    def _has_a_page_for_each_row(self) -> bool:
        """As tifffile writes an array shaped `(height, width, bands)` unless it is told otherwise."""
        if self.series.axes != "QYX":
            return False
        first, second, last = self.series.shape
        return bool(last <= _MOST_UNNAMED_BANDS < first or first == second != last)

    @property
    def size(self) -> tuple[int, int]:
        page = self.series.keyframe
        return self.series.shape[1::-1] if self._has_a_page_for_each_row else (page.imagewidth, page.imagelength)

    @property
    def orientation(self) -> int:
        return int(self.series.keyframe.tags.valueof(_ORIENTATION_TAG, 1))

    @property
    def decoded_bytes(self) -> int:
        page, whole = self.series.keyframe, self.series.nbytes
        return int(whole if self._has_a_page_for_each_row else min(3 * page.nbytes, whole))

    def read(self, rendering: Rendering) -> tuple[Raster, Array | None]:
        """The chosen bands, and any alpha."""
        if self.decoded_bytes > MAX_DECODED_BYTES:
            raise UnreadableError(f"its bands take more than the limit of {MAX_DECODED_BYTES >> 20} MiB")
        page, pages, alpha = self.series.keyframe, self._channel_pages(bool(rendering.bands)), None
        if self._has_a_page_for_each_row:
            values = bands_of(self.series.asarray(maxworkers=1), rendering)
        elif len(pages) > 1 and page.samplesperpixel == 1:
            values = np.dstack([self._samples(pages[band]) for band in rendering.chosen_bands(len(pages))])
        else:
            samples = self._samples(0)
            first_extra = samples.shape[2] - len(page.extrasamples)
            alphas = [first_extra + place for place, kind in enumerate(page.extrasamples) if kind in _ALPHAS]
            if alphas and not rendering.bands:
                samples, alpha = samples[..., : alphas[0]], samples[..., alphas[0]]
            values = bands_of(samples, rendering)
        if page.photometric == _MIN_IS_WHITE and values.dtype.kind == "u":
            values = 2**page.bitspersample - 1 - values
        try:
            return Raster(values, float(str(page.tags.valueof(_NO_DATA_TAG)).replace(",", "."))), alpha
        except ValueError:  # it declares none
            return Raster(values), alpha

    def _channel_pages(self, bands_are_chosen: bool) -> list[int]:
        """Pages that are not said to be channels count as frames, unless they are a few of one array."""
        axes, shape = (each[: -self.series.keyframe.ndim] for each in (self.series.axes, self.series.shape))
        are_bands = len(axes) == 1 and (bands_are_chosen or (axes == "Q" and shape[0] <= _MOST_UNNAMED_BANDS))
        if "C" not in axes and not are_bands:
            return [0]
        axis = max(axes.find("C"), 0)
        return [math.prod(shape[axis + 1 :]) * channel for channel in range(shape[axis])]

    def _samples(self, number: int) -> Array:
        """One page as `(height, width, samples)`."""
        page = self.series.pages[number]
        if page is None:
            raise UnreadableError("some of its channels are in other files")
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # (apart, height, width, together)
        return np.asarray(planes[0] if len(planes) == 1 else planes[..., 0].transpose(1, 2, 0))


def bands_of(samples: Array, rendering: Rendering) -> Array:
    """Without a copy, where they are the first ones."""
    chosen = rendering.chosen_bands(samples.shape[2])
    return samples[..., : len(chosen)] if chosen == list(range(len(chosen))) else samples[..., chosen]
