"""TPT for Bongard problems (Shu and others, 2022): four prompt vectors and one for each side, learned from scratch.

It never reads the concept. Training is 64 steps of AdamW at 0.005; ours adds the shared loop's cosine schedule.
"""

from collections.abc import Sequence

import numpy as np
import torch

from fewpix.heads.head import Head
from fewpix.methods.task import PAPER_SCALE, Fitted, Task
from fewpix.methods.training import array, tensor, train_many
from fewpix.parallel import batched

_PROMPT_VECTORS = 4
_TASKS_AT_ONCE = 16  # bounds the memory that the text tower's gradients take


def _fit_batch(tasks: Sequence[Task]) -> list[Head]:
    first = tasks[0]
    assert first.prompts is not None
    prompts, shape = first.prompts(), (len(tasks), first.classes, -1, -1)
    rng = torch.Generator().manual_seed(first.seed)
    starts = (
        0.02 * torch.randn(1, *size, prompts.width, generator=rng) for size in ((1, _PROMPT_VECTORS), (shape[1], 1))
    )
    shared, own = (start.repeat(len(tasks), 1, 1, 1).requires_grad_() for start in starts)
    supports = tensor(np.stack([task.final(task.features) for task in tasks]))

    def weights() -> torch.Tensor:
        vectors = torch.cat([shared.expand(shape), own], 2).flatten(0, 1)
        return PAPER_SCALE * prompts(vectors, ["."] * len(vectors)).view(shape[:3])

    rate, steps = first.setting("learning_rate", 0.005), first.setting("epochs", 64)
    train_many(lambda: supports @ weights().mT, np.stack([task.labels for task in tasks]), [shared, own], rate, steps)
    return [task.linear_head(weight) for task, weight in zip(tasks, array(weights()), strict=True)]


def fit_many(tasks: Sequence[Task]) -> list[Head]:
    return [head for batch in batched(tasks, _TASKS_AT_ONCE) for head in _fit_batch(batch)]


def fit(task: Task) -> Fitted:
    return Fitted(_fit_batch([task])[0])
