"""How the page looks at a folder. That is settled ahead, so that a correction never has to encode a photo again."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fewpix.classifier.choosing import Chooser
from fewpix.classifier.classifier import Classifier
from fewpix.classifier.fitting import fit
from fewpix.classifier.naming import Wording, text_features
from fewpix.classifier.precision import with_int8_where_faithful
from fewpix.classifier.queries import usable_names, with_queries
from fewpix.classifier.recall import Recalled, recall_examples
from fewpix.classifier.scales import learn_rendering
from fewpix.classifier.tasks import FitOptions
from fewpix.datasets.classes import is_placeholder
from fewpix.datasets.labelled import Labelled
from fewpix.encoders import patch_names
from fewpix.encoders.extractor import Extractor, open_extractor
from fewpix.encoders.pipeline import Encoded
from fewpix.encoders.table import AUTO
from fewpix.heads.ridge import spread_evenly
from fewpix.images.photo import Photo, rendered
from fewpix.images.rendering import Rendering
from fewpix.page.pictures import Pictures, picture_id
from fewpix.page.taught import Taught

_MOST_GOOD = 32  # examples, up to which each doubling of them is worth reading the folder again
_SURVEYED = 48


@dataclass(frozen=True)
class Looking:
    extractor: Extractor
    rendering: Rendering
    base: Classifier | None = None  # whose encoders, bank and threshold these are
    recalled: dict[str, Recalled] = field(default_factory=dict)  # its examples, by picture

    @classmethod
    def as_by(cls, base: Classifier) -> "Looking":
        return cls(base.extractor, base.rendering, base, {picture_id(each.key): each for each in recall_examples(base)})

    def encode(self, photos: Iterable[Photo]) -> Iterator[Encoded]:
        photos = rendered(photos, self.rendering)
        return self.base.encode(photos, whole=True) if self.base else self.extractor.stream(photos)


@dataclass(frozen=True)
class Looker:
    """It goes by the `given` classifier, or else by the `encoder`."""

    encoder: str
    given: Classifier | None
    pictures: Pictures

    @property
    def _extractor(self) -> Extractor:
        return self.given.extractor if self.given else open_extractor(self.encoder)

    def wording(self, taught: Taught) -> Wording:
        sentences = {name: sentence for name, sentence in taught.sentences.items() if sentence}
        return replace(self.given.wording if self.given else Wording(), sentences=sentences)

    def usable_classes(self, taught: Taught, extractor: Extractor, shown: set[str]) -> list[str]:
        """A class that is not `shown` in any example, and cannot go by its name, waits for its first."""
        weights = extractor.main.weights
        reads = patch_names.supports(weights) if taught.job == "tags" else weights.has_text
        named = [
            name for name, sentence in taught.sentences.items() if reads and (sentence or not is_placeholder(name))
        ]
        named = [name for name in named if name not in taught.from_audits]
        if taught.job != "tags" and set(named) - shown:  # as `C++` and `C#` read the same
            readings = [row.tobytes() for row in text_features(extractor.main, named, self.wording(taught))]
            counts = Counter(readings)
            named = [name for name, reading in zip(named, readings, strict=True) if counts[reading] == 1]
        usable = shown.union(named)
        return [name for name in taught.classes if name in usable]

    def _tags(self, taught: Taught) -> list[str]:
        shown = {name for label in taught.labels.values() for name in label.names}
        return self.usable_classes(taught, self._extractor, shown | set(self.given.classes if self.given else ()))

    def good(self, taught: Taught) -> list[str]:
        """The pictures to make a bank of patches from."""
        good = [picture for picture, label in taught.telling_labels.items() if label.names == (taught.good,)]
        return good if len(good) > 1 and not self.given else []

    def needs(self, taught: Taught) -> Hashable:
        """When this changes, the folder must be read again."""
        if taught.job == "tags":
            return "tags", tuple((name, taught.sentences[name]) for name in self._tags(taught))
        good = self.good(taught)
        return (taught.good, min(len(good), _MOST_GOOD).bit_length()) if good else None

    def choose(self, taught: Taught, sample: list[Photo]) -> Looking:
        """`sample` is of the folder's photos, in their order."""
        wording = self.wording(taught)
        if given := self.given:
            tags = self._tags(taught) if given.model.tags else given.classes
            sentences = {name: wording.sentences.get(name) for name in tags}
            return Looking.as_by(given if tags == given.classes else fit(classes=sentences, base=given))
        if len((good := self._examples(taught, self.good(taught))).photos) > 1:
            return Looking.as_by(fit(good, encoder=self.encoder, exact=True))
        labelled = [picture for picture, label in taught.labels.items() if label.names]
        examples = self._examples(taught, labelled, _SURVEYED)
        rendering = learn_rendering(examples.photos, sample, Rendering())
        sample = list(rendered(sample, rendering))
        extractor = with_int8_where_faithful(self._extractor, sample)
        if taught.job == "tags":
            tags = self._tags(taught)
            named = usable_names(extractor, tags, wording).any() if tags else False
            extractor = with_queries(extractor, tags, wording) if named else extractor
        elif self.encoder == AUTO and (sample or examples.photos):
            main, options = extractor.passes[0], FitOptions()
            extractor = Chooser(main, examples.rendered(rendering), sample, options, int8=main.encoder.int8).choose()
        return Looking(extractor, rendering)

    def _examples(self, taught: Taught, pictures: list[str], most: int | None = None) -> Labelled:
        names = [taught.labels[picture].names[0] for picture in pictures]
        some = spread_evenly(np.unique(names, return_inverse=True)[1], most or len(names)).tolist()
        found = ((self.pictures.find(pictures[each], Rendering()), names[each]) for each in some)
        return Labelled.of((photo, name) for photo, name in found if photo)
