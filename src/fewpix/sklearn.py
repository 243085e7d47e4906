"""fewpix as a scikit-learn estimator, for `cross_val_score` and the like."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fewpix.arrays import Array
from fewpix.classifier.fitting import fit
from fewpix.datasets.labelled import Labelled
from fewpix.datasets.tagged import LACKS, Tagged
from fewpix.encoders.table import AUTO
from fewpix.errors import FewpixError
from fewpix.heads.model import TAG_CUT
from fewpix.images.find import Finder, Sources
from fewpix.images.photo import Photo


class FewpixClassifier(ClassifierMixin, BaseEstimator):
    """`X` holds paths, PIL images or arrays: a sequence, or one column. Text labels also serve as class names.

    A 2-D `y` of zeros and ones gives tags, which a DataFrame's columns name.
    """

    def __init__(
        self,
        method: str = "auto",
        encoder: str = AUTO,
        templates: Sequence[str] | None = None,
        settings: Mapping[str, float] | None = None,
        seed: int = 0,
    ) -> None:
        self.method, self.encoder, self.templates, self.settings, self.seed = method, encoder, templates, settings, seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Sources, y: Any) -> Self:
        photos, target = list(Finder(X, repeats=True)), np.asarray(y.toarray() if hasattr(y, "toarray") else y)
        if len(photos) != len(target):
            raise FewpixError(f"There are {len(photos):,} photos and {len(target):,} targets. Give one for each.")
        tags = target.ndim == 2 and target.shape[1] > 1
        examples = self._tagged(photos, target, y) if tags else self._labelled(photos, target.ravel())
        if len(examples.classes) < len(self._learned):
            raise FewpixError("Some labels differ only in letter case or spacing. Spell each class one way.")
        self.classifier_ = fit(examples, tags=tags, **self.get_params())
        return self

    def _labelled(self, photos: list[Photo], labels: Array) -> Labelled:
        self.classes_ = np.unique(labels)
        self._learned = np.arange(len(self.classes_))
        return Labelled.of(zip(photos, map(str, labels), strict=True), map(str, self.classes_))

    def _tagged(self, photos: list[Photo], truth: Array, y: Any) -> Tagged:
        if not np.isin(truth, (0, 1)).all():
            raise FewpixError("A 2-D target must hold only zeros and ones, with a column for each tag.")
        self.classes_ = np.arange(truth.shape[1])
        self._learned = np.flatnonzero(truth.any(0))  # a fold may have no example of a rare tag
        names = Tagged.of([], map(str, np.asarray(getattr(y, "columns", self.classes_))[self._learned]), LACKS)
        return replace(names, photos=photos, truth=truth[:, self._learned].astype(np.int8))

    def predict_proba(self, X: Sources) -> Array:
        check_is_fitted(self)
        found = self.classifier_.probabilities(X)
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, self._learned] = found
        return probabilities

    def predict(self, X: Sources) -> Array:
        probabilities = self.predict_proba(X)
        if self.classifier_.model.tags:
            return (probabilities >= TAG_CUT).astype(int)
        return np.asarray(self.classes_[probabilities.argmax(1)])
