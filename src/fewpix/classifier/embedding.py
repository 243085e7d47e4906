"""Features, for those who bring their own model."""

import numpy as np

from fewpix.arrays import Array, unit
from fewpix.encoders.extractor import open_extractor
from fewpix.encoders.table import DEFAULT_ENCODER
from fewpix.errors import FewpixError
from fewpix.images.find import Finder, Sources
from fewpix.parallel import batched

_BATCH = 512


def embed(photos: Sources, *, encoder: str = DEFAULT_ENCODER, feature: str = "final") -> Array:
    """float32 `(photos, width)`, with one row of unit length for each photo, in order. An unreadable one is an error.

    encoder: as for `fit`. With several, their features are joined.
    feature: `final`, or `stage1` and so on for the mean token after an inner stage.
    """
    extractor = open_extractor(encoder)
    named = extractor.layout.columns
    columns = [each for name, each in named.items() if name.rpartition("/")[2] == feature]
    if len(columns) < len(extractor.passes):
        choices = ", ".join(dict.fromkeys(name.rpartition("/")[2] for name in named))
        raise FewpixError(f"There is no feature '{feature}'. Give one of {choices}.")
    batches = map(extractor.stack, batched(extractor.stream(Finder(photos, repeats=True)), _BATCH))
    parts = [unit(np.hstack([unit(rows[:, each]) for each in columns])) for rows in batches]
    return np.concatenate([np.zeros((0, sum(each.stop - each.start for each in columns)), np.float32), *parts])
