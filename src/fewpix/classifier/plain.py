"""The plain class: good parts or empty frames, of which everything else is a local departure.

Its examples' patches become a bank, and a photo of that class is unknown if some of its patches are far from it.
"""

from dataclasses import dataclass, replace

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier.choosing import evenly_spaced, typical_long_side
from fewpix.classifier.examples import Examples
from fewpix.classifier.recall import Recalled
from fewpix.datasets.labelled import Labelled
from fewpix.encoders.anomaly import measure
from fewpix.encoders.backends import Output
from fewpix.encoders.banking import BankSource, Grids
from fewpix.encoders.encoder import Encoder, open_encoder
from fewpix.encoders.extractor import Extractor
from fewpix.encoders.passes import SubjectPass, open_passes
from fewpix.encoders.subject import DEPTHS, Background
from fewpix.encoders.survey import survey_patches
from fewpix.encoders.table import SUBJECT_ENCODER
from fewpix.images.decode import key_of
from fewpix.images.photo import Photo
from fewpix.progress import track

_SMALL, _LARGE = 224, 336  # pixels; more did no better
_BANK_PHOTOS, _OTHER_PHOTOS = 32, 12
_FOLDS = 8
_LEAST_BESIDE_NAMES = 3  # examples, where the other classes have only names
_MAJORITY = 2  # times as many examples as any other class
_MOST_RARITY = 0.4  # above it the photos are of varied scenes, which whole frames tell apart better
_LEAST_CONTRAST = 2.1  # times as far from the bank as their median patch, the other examples' worst must lie
_ENOUGH_FOR_FINER = 8  # examples of each other class, from which telling them apart is worth a larger size


@dataclass(frozen=True)
class PlainClass:
    name: str
    encoder: Encoder
    source: BankSource
    background: Background

    def added_to(self, extractor: Extractor | None) -> Extractor:
        """With no other class to tell apart, there is no `extractor`, and the small encoder alone will do."""
        locator = SubjectPass(self.encoder, background=self.background, bank=self.source.bank)
        if extractor is None:
            return Extractor((locator,))
        first, *others = extractor.passes
        if isinstance(first, SubjectPass) and first.encoder.identity == self.encoder.identity:
            return Extractor(open_passes([replace(first.spec, bank=locator.bank), *(each.spec for each in others)]))
        return Extractor((locator, next(each for each in extractor.passes if each.encoder is extractor.main)))

    def cross_fitted(self, extractor: Extractor, examples: Examples, groups: Array) -> Examples:
        """The examples in the bank, and their groups, each scored as a new photo would be: by a bank without those."""
        photos, patches, is_new = examples.labelled.photos, self.source.patches, self.source.earlier is None
        rows = np.array(list({photo: row for row, photo in enumerate(photos) if photo in patches}.values()), int)
        if len(np.unique(groups[rows])) == 1 and is_new:  # one burst can only be cut up
            groups = np.arange(len(groups))
        banked = np.unique(groups[rows])
        features, column = examples.features.copy(), extractor.layout.sections[0].scores
        for fold in track(range(min(_FOLDS, len(banked))), "False alarms", min(_FOLDS, len(banked))):
            held = np.isin(groups, banked[fold::_FOLDS])
            bank = self.source.bank_of([photos[row] for row in rows[~held[rows]].tolist()])
            for row in rows[held[rows]].tolist():
                features[row, column] = measure(patches[photos[row]], bank).score
            # An earlier bank may hold any of the others, so those keep their scores.
            others = np.setdiff1d(np.flatnonzero(held), rows).tolist() if is_new else []
            outputs = self.encoder.with_patches([photos[row] for row in others], DEPTHS)
            for row, output in zip(others, outputs, strict=True):
                if isinstance(output, Output):
                    features[row, column] = measure(output.patches, bank).score
        return replace(examples, features=features)


def candidate(labelled: Labelled) -> int | None:
    """The only class with examples, or the one with far more than any other."""
    counts = np.bincount(np.array(labelled.labels, int), minlength=len(labelled.classes) + 1)
    second, most = np.sort(counts)[-2:]
    least = 2 if len(labelled.classes) == 1 else _LEAST_BESIDE_NAMES
    return int(counts.argmax()) if most >= max(least, _MAJORITY * second) else None


def find_plain_class(labelled: Labelled, extractor: Extractor | None) -> PlainClass | None:
    """`None` unless a candidate's patches recur, and any other examples differ from them only in places."""
    if (label := candidate(labelled)) is None:
        return None
    own = [photo for photo, its in zip(labelled.photos, labelled.labels, strict=True) if its == label]
    others = [photo for photo, its in zip(labelled.photos, labelled.labels, strict=True) if its != label]
    locator = extractor.passes[0] if extractor and isinstance(extractor.passes[0], SubjectPass) else None
    if not locator and len(own) < _MAJORITY * len(others):
        return None
    size = _SMALL if typical_long_side(own) <= _SMALL else _LARGE
    if locator and len(others) >= _ENOUGH_FOR_FINER * (len(labelled.classes) - 1):
        size = max(size, locator.encoder.weights.resize.width)
    encoder = open_encoder(SUBJECT_ENCODER, size=size)
    patches = _patches(encoder, own, _BANK_PHOTOS)
    grids = list(patches.values())
    if len(grids) < 2 or (found := survey_patches(grids, np.arange(len(grids)))).rarity > _MOST_RARITY:
        return None
    source = BankSource(patches)
    if others and not locator:
        anomalies = [measure(each, source.bank) for each in _patches(encoder, others, _OTHER_PHOTOS).values()]
        contrasts = [np.exp(each.score[0]) / np.median(each.distances) for each in anomalies]
        if not contrasts or np.median(contrasts) < _LEAST_CONTRAST:
            return None
    return PlainClass(labelled.classes[label], encoder, source, found.background)


def widen_plain_class(
    labelled: Labelled, extractor: Extractor, name: str | None, recalled: list[Recalled]
) -> PlainClass | None:
    """With more examples of a classifier's plain class, which may show it in a new light or variant.

    Those that it has already stay out. The earlier bank holds them, so that they would score as no new photo does.
    """
    locator = extractor.passes[0]
    if name is None or not isinstance(locator, SubjectPass):
        return None
    known = {each.key for each in recalled if labelled.classes[each.label] == name}
    new = [photo for photo, its in labelled.pairs() if its == name and key_of(photo) not in known]
    if not (patches := _patches(locator.encoder, new, _BANK_PHOTOS)):
        return None
    return PlainClass(name, locator.encoder, BankSource(patches, earlier=locator.bank), locator.background)


def _patches(encoder: Encoder, photos: list[Photo], count: int) -> dict[Photo, Grids]:
    """Of up to `count` of the photos, evenly spaced; the readable ones, without copies."""
    some = evenly_spaced(photos, count)
    found: dict[bytes, tuple[Photo, Grids]] = {}
    for photo, output in zip(some, track(encoder.with_patches(some, DEPTHS), "Patches", len(some)), strict=True):
        if isinstance(output, Output) and np.isfinite(output.features).all():
            found.setdefault(output.features.tobytes(), (photo, output.patches))
    return dict(found.values())
