"""Learning how to show an instrument's pictures from those that a classifier is fitted on."""

from collections.abc import Sequence
from dataclasses import replace

from fewpix.classifier.choosing import evenly_spaced
from fewpix.errors import UnreadableError
from fewpix.images.decode import open_picture
from fewpix.images.find import suffix
from fewpix.images.photo import Photo
from fewpix.images.rendering import Raster, Rendering, learn_scales
from fewpix.parallel import cores, thread_map

_MEASURED = 100  # of the examples, and as many of the other photos
_ALWAYS_8_BITS = ("jpg", "jpeg")


def learn_rendering(examples: Sequence[Photo], others: Sequence[Photo], known: Rendering) -> Rendering:
    """`known` with a scale for each further kind of deep picture among these."""
    if known.by_extremes:
        return known

    def raster(photo: Photo) -> Raster | None:
        try:
            with open_picture(replace(photo, rendering=known)) as picture:
                found = picture.raster()
                return found and found.thinned()
        except UnreadableError:
            return None

    deep = ([photo for photo in some if suffix(photo.path) not in _ALWAYS_8_BITS] for some in (examples, others))
    photos = [photo for some in deep for photo in evenly_spaced(some, _MEASURED)]
    scales = learn_scales(filter(None, thread_map(raster, photos, cores(), 2 * cores())))
    kinds = {scale.kind for scale in known.scales}
    return replace(known, scales=(*known.scales, *(scale for scale in scales if scale.kind not in kinds)))
