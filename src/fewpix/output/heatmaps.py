"""Drawing, over each photo, where its answer comes from."""

import hashlib
import io
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from fewpix.arrays import Array
from fewpix.classifier.classifier import Classifier
from fewpix.classifier.rows import Row
from fewpix.errors import UnreadableError
from fewpix.files import StrPath, write_bytes
from fewpix.images.decode import decode
from fewpix.images.photo import Photo
from fewpix.output.sorting import folders
from fewpix.parallel import cores, thread_map

log = logging.getLogger(__name__)

_SIDE = 768
_OPACITY = 0.55  # at the peak, which leaves the subject visible


def write_heatmaps(rows: Iterable[Row], classifier: Classifier, folder: StrPath) -> Iterator[Row]:
    """Pass rows on, drawing a JPEG for each class or tag that they have on the way, in a folder for it."""
    earlier = [path for path in Path(folder).glob("*") if path.is_dir()]

    def draw(row: Row) -> Row:
        photo = Photo(row.path, box=row.box, rendering=classifier.rendering)
        is_the_detectors = row.familiarity is None
        labels = {name: label for name, label in folders(row).items() if label and not is_the_detectors}
        try:
            image = decode(photo, _SIDE) if labels else None
            maps = {name: classifier.heatmap(photo, label) for name, label in labels.items()}
        except UnreadableError as error:
            log.warning("No heat map for %s: %s.", ascii(row.path), error)
            return row
        for other in earlier if row.label is not None else ():  # its maps from a run that gave it other labels
            (other / _file_name(row)).unlink(missing_ok=True)
        for name, heat in maps.items():
            assert image is not None
            _overlay(image, heat).save(buffer := io.BytesIO(), "JPEG", quality=88)
            write_bytes(Path(folder, name, _file_name(row)), buffer.getvalue())
        return row

    return thread_map(draw, rows, cores() + 1, 2 * cores() + 2)


def _file_name(row: Row) -> str:
    """The mark tells equal names and a photo's boxes apart, and keeps a heat map from ever replacing a photo."""
    mark = hashlib.sha256(os.fsencode(os.path.abspath(row.path)) + repr(row.box).encode()).hexdigest()[:8]
    return f"{Path(row.path).stem[:50]}-heat-{mark}.jpg"


def _overlay(image: Image.Image, heat: Array) -> Image.Image:
    width, height = (max(side * _SIDE // max(image.size), 1) for side in image.size)
    layer = heat_layer(heat, (width, height))
    return Image.composite(layer.convert("RGB"), image.resize(layer.size), layer)


def heat_layer(heat: Array, size: tuple[int, int]) -> Image.Image:
    """In RGBA, to lay over the photo."""
    levels = Image.fromarray(np.rint(255 * heat).astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)
    layer = ImageOps.colorize(levels, black="#7a00a8", mid="#ff2a00", white="#fff200")
    layer.putalpha(levels.point(lambda level: round(_OPACITY * min(2 * level, 255))))
    return layer
