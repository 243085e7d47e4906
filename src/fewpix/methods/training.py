"""The one training loop that every trained method uses."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fewpix.arrays import Array
from fewpix.methods.task import Task
from fewpix.progress import track

_WARM_UP_RATE = 1e-5


def tensor(values: Array, trained: bool = False) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, requires_grad=trained)


def array(values: Tensor) -> Array:
    return values.detach().numpy()


def descend(optimiser: torch.optim.Optimizer, losses: Iterator[Tensor], steps: int, warm_up: int = 0) -> None:
    """One step for each loss, on a cosine schedule."""
    rate = optimiser.param_groups[0]["lr"]
    with torch.enable_grad():
        for step, loss in enumerate(track(losses, "Training", steps)):
            cosine = rate * (1 + math.cos(math.pi * step / steps)) / 2
            optimiser.param_groups[0]["lr"] = _WARM_UP_RATE if step < warm_up else cosine
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()


def train(
    task: Task,
    logits: Callable[[Tensor], Tensor],
    optimiser: torch.optim.Optimizer,
    epochs: float,
    batch_size: int,
    warm_up: bool = False,
) -> None:
    """Cross-entropy of `logits(final features, not normalised)`. Each epoch takes one view of every example."""
    views, labels = tensor(task.all_views[..., task.layout.final]), torch.tensor(task.labels)
    weights = tensor(task.shots / np.maximum(task.counts, 1))
    rng = torch.Generator().manual_seed(task.seed)

    def losses() -> Iterator[Tensor]:
        for _ in range(int(epochs)):
            view = torch.randint(views.shape[1], (len(views),), generator=rng)
            for batch in torch.randperm(len(views), generator=rng).split(batch_size):
                yield functional.cross_entropy(logits(views[batch, view[batch]]), labels[batch], weights)

    batches = math.ceil(len(views) / batch_size)
    descend(optimiser, losses(), int(epochs) * batches, batches if warm_up else 0)


def train_many(
    logits: Callable[[], Tensor], labels: Array, parameters: Sequence[Tensor], rate: float, steps: float
) -> None:
    """Full-batch AdamW on many tasks at once: `logits()` is `(tasks, rows, classes)`. Tasks do not interact."""
    targets = torch.tensor(labels)
    members = targets[..., None] == torch.arange(int(labels.max()) + 1)
    weights = 1 / (members.sum(1).gather(1, targets) * members.shape[-1])
    losses = (
        (functional.cross_entropy(logits().mT, targets, reduction="none") * weights).sum() for _ in range(int(steps))
    )
    descend(torch.optim.AdamW(parameters, rate), losses, int(steps))


def coop_schedule(task: Task, parameters: Sequence[Tensor], logits: Callable[[Tensor], Tensor]) -> None:
    """CoOp's trainer, which CLIP-Adapter's code also uses."""
    epochs = task.setting("epochs", 50 if task.shots < 2 else 100 if task.shots < 8 else 200)
    optimiser = torch.optim.SGD(parameters, task.setting("learning_rate", 0.002), momentum=0.9, weight_decay=5e-4)
    train(task, logits, optimiser, epochs, batch_size=32, warm_up=True)
