"""fewpix as a scikit-learn estimator, for `cross_val_score` and the like."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fewpix.arrays import Array
from fewpix.classifier.fitting import fit
from fewpix.encoders.table import AUTO
from fewpix.errors import FewpixError
from fewpix.images.find import Source
from fewpix.images.photo import Photo


class FewpixClassifier(ClassifierMixin, BaseEstimator):
    """`X` is a sequence of paths, PIL images or arrays. Text labels also serve as class names."""

    def __init__(
        self,
        method: str = "auto",
        encoder: str = AUTO,
        templates: Sequence[str] | None = None,
        settings: Mapping[str, float] | None = None,
        seed: int = 0,
    ) -> None:
        self.method, self.encoder, self.templates, self.settings, self.seed = method, encoder, templates, settings, seed

    def fit(self, X: Sequence[Source], y: Any) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        groups: dict[str, list[Source]] = {str(name): [] for name in self.classes_}
        for photo, label in zip(_one_each(X), labels, strict=True):
            groups[str(self.classes_[label])].append(photo)
        self.classifier_ = fit(groups, **self.get_params())
        if len(self.classifier_.classes) < len(self.classes_):
            raise FewpixError("Some labels differ only in letter case or spacing. Spell each class one way.")
        return self

    def predict_proba(self, X: Sequence[Source]) -> Array:
        check_is_fitted(self)
        return self.classifier_.probabilities(_one_each(X))

    def predict(self, X: Sequence[Source]) -> Array:
        best = self.predict_proba(X).argmax(1)
        return np.asarray(self.classes_[best])


def _one_each(items: Sequence[Any]) -> list[Source]:
    """A path that comes twice must give two rows here."""
    return [Photo(str(item)) if isinstance(item, str) or hasattr(item, "__fspath__") else item for item in items]
