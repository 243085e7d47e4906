"""CoOp (Zhou and others, 2022): score = 100 · t·x, where t encodes 16 shared, learned vectors and the class name.

Departure: each epoch draws from ten stored views of an example instead of augmenting it afresh.
"""

import torch
from torch.nn import functional

from fewpix.heads.head import Head
from fewpix.methods.search import Family, search
from fewpix.methods.task import PAPER_SCALE, Fitted, Settings, Task
from fewpix.methods.training import array, coop_schedule

_VECTORS = 16


class Prompted(Family):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        assert task.prompts is not None
        prompts, endings = task.prompts(), [f"{name}." for name in task.names]
        rng = torch.Generator().manual_seed(task.seed)
        vectors = (0.02 * torch.randn(_VECTORS, prompts.width, generator=rng)).requires_grad_()

        def weight() -> torch.Tensor:
            return PAPER_SCALE * prompts(vectors.expand(task.classes, -1, -1), endings)

        coop_schedule(task, [vectors], lambda features: functional.normalize(features) @ weight().T)
        self.weight = array(weight())

    def head(self, settings: Settings) -> Head:
        return self.task.linear_head(self.weight)


def fit(task: Task) -> Fitted:
    return search(task, Prompted, {}, {}, folds=1)
