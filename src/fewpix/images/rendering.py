"""How an instrument's numbers become the 8-bit colours that an encoder takes: which bands, and on what scale."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fewpix.arrays import Array
from fewpix.errors import FewpixError, UnreadableError

_BIT_DEPTHS = (8, 10, 12, 14, 16)
_OUTLIERS = 0.001  # the share of a picture's values, at each end, that its range leaves out
_BULK = 0.05  # the same for its bulk, which a dead row or a hot spot does not reach
_HEADROOM = 0.1  # of a learned range that is no bit depth's, at each end
_MEASURED_SIDE = 256
_NARROW = 0.75  # values that all lie above this share of the highest are offsets, as temperatures in kelvin are
_STRIP_VALUES = 2**22


@dataclass(frozen=True)
class Raster:
    """Up to three bands as an instrument stored them."""

    values: Array  # (height, width, bands)
    no_data: float | None = None

    @property
    def kind(self) -> str:
        """Pictures of one kind are taken to come from one instrument."""
        return f"{self.values.dtype.name} {'grey' if self.values.shape[2] == 1 else 'colour'}"

    def missing(self, values: Array) -> Array:
        """Which of some of its `values` are no measurement. −9999 and a type's least value often go undeclared."""
        missing = ~np.isfinite(values)
        if values.dtype.kind in "if":
            least = np.iinfo(values.dtype).min if values.dtype.kind == "i" else -1e30
            missing |= (values <= np.float64(least)) | (values == np.float64(-9999))
        with np.errstate(over="ignore"):  # a declared value may not fit the type
            return missing if self.no_data is None else missing | (values == self.no_data)

    def thinned(self) -> "Raster":
        """An even sample of its pixels."""
        rows, columns = (max(side // _MEASURED_SIDE, 1) for side in self.values.shape[:2])
        return Raster(self.values[::rows, ::columns].copy(), self.no_data)

    def measured(self) -> Array:
        """The real values of that sample, flat. Dead and saturated pixels count only where they are most."""
        some = self.thinned().values
        real = some[~self.missing(some)]
        live = real[(real != 0) & (real != np.iinfo(real.dtype).max)] if real.dtype.kind == "u" else real
        return np.asarray(live if live.size > real.size / 2 else real, np.float64)


@dataclass(frozen=True)
class Scale:
    kind: str
    low: float  # becomes black
    high: float  # becomes white


@dataclass(frozen=True)
class Rendering:
    """A picture of a kind that has no scale here gets one from its own values."""

    bands: tuple[int, ...] = ()  # counted from 1; without any, the first three
    scales: tuple[Scale, ...] = ()
    by_extremes: bool = False  # the rule of classifiers from before format 4: a picture's least and greatest value

    def __post_init__(self) -> None:
        if len(self.bands) > 3 or any(band < 1 for band in self.bands):
            raise FewpixError("Give one to three bands, counted from 1, to show as red, green and blue: such as 4,3,2.")

    def chosen_bands(self, count: int) -> list[int]:
        """Positions among a picture's `count` bands."""
        if max(self.bands, default=0) > count:
            raise UnreadableError(f"it has no band {max(self.bands)}, only {count}")
        return [band - 1 for band in self.bands] or list(range(min(count, 3)))

    def eight_bits(self, raster: Raster) -> Array:
        """uint8, in the raster's shape. What is missing gets the picture's median."""
        values = raster.values
        if values.dtype == np.uint8:
            return values
        if not (measured := raster.measured()).size:
            raise UnreadableError("the picture holds no data")
        low, high = self._range(raster, measured)
        filling = low if self.by_extremes else np.median(measured)
        result, rows = np.empty(values.shape, np.uint8), max(_STRIP_VALUES // values[0].size, 1)
        for top in range(0, len(values), rows):
            strip = values[top : top + rows]
            scaled = (np.where(raster.missing(strip), filling, strip) - low) * (255 / ((high - low) or 1))
            result[top : top + rows] = np.rint(scaled.clip(0, 255))
        return result

    def _range(self, raster: Raster, measured: Array) -> tuple[float, float]:
        if self.by_extremes:
            return _range_by_extremes(raster.values)
        low, high = _range_of(measured)
        learned = next((scale for scale in self.scales if scale.kind == raster.kind), None)
        if learned is None:
            return _usual_range(raster.kind, low, high)
        if not learned.low <= np.median(measured) <= learned.high:
            raise UnreadableError(
                f"its values, {low:.6g} to {high:.6g}, lie mostly outside the {learned.low:.6g} to {learned.high:.6g} "
                "that the classifier was fitted on; fit it with such pictures too"
            )
        return learned.low, learned.high


def learn_scales(rasters: Iterable[Raster]) -> tuple[Scale, ...]:
    """For each kind, one scale that holds them all, so that a dark frame stays darker than a bright one."""
    ranges: dict[str, list[Array]] = {}
    for raster in rasters:
        if raster.values.dtype != np.uint8 and (measured := raster.measured()).size:
            ranges.setdefault(raster.kind, []).append(np.array([_range_of(measured), _range_of(measured, _BULK)]))
    return tuple(_scale(kind, *_joined(np.array(each))) for kind, each in sorted(ranges.items()))


def _scale(kind: str, low: float, high: float) -> Scale:
    usual = _usual_range(kind, low, high)
    margin = _HEADROOM * (high - low) if usual == (low, high) and low != 0 else 0
    return Scale(kind, usual[0] - margin, usual[1] + margin)


def _range_of(measured: Array, left_out: float = _OUTLIERS) -> tuple[float, float]:
    low, high = np.quantile(measured, [left_out, 1 - left_out], method="nearest")
    return float(low), float(high)


def _joined(ranges: Array) -> tuple[float, float]:
    """From each picture's range and bulk, `(pictures, 2, 2)`. An end far beyond what the others show is damage."""
    varied = ranges[:, 0, 0] < ranges[:, 0, 1]  # a closed shutter or a failed read-out says nothing of the scale
    (lows, highs), (bulk_lows, bulk_highs) = (ranges[varied] if varied.any() else ranges).transpose(1, 2, 0)
    low = min(bulk_lows.min(), np.quantile(lows, 0.5, method="higher"))
    high = max(bulk_highs.max(), np.quantile(highs, 0.5, method="lower"))
    span = high - low
    return float(lows[lows >= low - span].min()), float(highs[highs <= high + span].max())


def _usual_range(kind: str, low: float, high: float) -> tuple[float, float]:
    """The range of a common bit depth, or 0 to 1, if the values seem to be on one. Otherwise their own."""
    if kind.startswith("float"):
        tops = [1] if 0.25 < high <= 1 else [255] if 128 < high <= 255 else []
    else:
        tops = [1] if kind.startswith("bool") else [2**bits - 1 for bits in _BIT_DEPTHS if high < 2**bits]
    is_offset = _NARROW * high < low < high and high > 1
    return (0.0, float(tops[0])) if tops and low >= 0 and not is_offset else (low, high)


def _range_by_extremes(values: Array) -> tuple[float, float]:
    finite = values if values.dtype.kind != "f" else values[np.isfinite(values)]
    low, high = float(finite.min()), float(finite.max())
    tops = [*([] if values.dtype.kind == "u" else [1]), *(2**bits - 1 for bits in _BIT_DEPTHS)]
    top = next((top for top in tops if top / 16 < high <= top or (high <= top == 255 and high % 1 == 0)), None)
    return (0.0, float(top)) if top is not None and low >= 0 else (low, high)
