"""Drafts: cheap passes that go before a classifier's own, and settle the photos that they are sure of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from fewpix.encoders.passes import PassSpec
from fewpix.encoders.pipeline import Encoded
from fewpix.heads.exits import Exit, ExitPlan
from fewpix.heads.model import Model, Prediction
from fewpix.trees import fingerprint, in_double_precision


@dataclass(frozen=True)
class Draft:
    spec: PassSpec
    exit: Exit  # on this pass's features alone


@dataclass(frozen=True)
class Cascade:
    """The drafts' exits in order, then the model with any exits of its own."""

    drafts: tuple[Exit, ...]
    model: Model

    @cached_property
    def _starts(self) -> list[int]:
        """Where each draft's features start when all are joined, and last the model's."""
        return list(accumulate((each.width for each in self.drafts), initial=0))

    @cached_property
    def plan(self) -> ExitPlan | None:
        exits = (
            *zip(self._starts, self.drafts, strict=False),
            *((self._starts[-1], each) for each in self.model.exits),
        )
        return ExitPlan(in_double_precision(exits), fingerprint(exits)) if exits else None

    def split(self, joined: Encoded) -> Encoded:
        if joined.features is None or not self.drafts:
            return joined
        return replace(joined, drafts=joined.features[: self._starts[-1]], features=joined.features[self._starts[-1] :])

    def predict(self, photos: Sequence[Encoded]) -> Prediction:
        """For readable photos. One that was encoded without the drafts goes straight to the model."""
        features = [photo.required() for photo in photos]
        probabilities, familiarity = np.empty((len(photos), self.model.classes)), np.empty(len(photos))
        drafted, staying = np.array([len(photo.drafts) for photo in photos]), np.ones(len(photos), bool)
        widths = drafted + [len(own) for own in features]
        for start, each in self.plan.exits[: len(self.drafts)] if self.plan else ():
            stop = start + each.width
            rows = np.flatnonzero(staying & (drafted >= stop))
            if len(rows):
                leaves, logits, guessed = each(
                    np.array([photos[row].drafts[start:stop] for row in rows.tolist()], np.float64)
                )
                leaves |= widths[rows] == stop
                probabilities[rows[leaves]] = self.model.probabilities(logits[leaves])
                familiarity[rows[leaves]], staying[rows[leaves]] = guessed[leaves], False
        if staying.any():
            rest = self.model.predict([features[row] for row in np.flatnonzero(staying).tolist()])
            probabilities[staying], familiarity[staying] = rest.probabilities, rest.familiarity
        return Prediction(probabilities, familiarity)
