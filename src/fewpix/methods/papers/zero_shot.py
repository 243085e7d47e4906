"""Zero-shot classification (Radford and others, 2021): score = scale · Tx."""

from fewpix.methods.task import Fitted, Rows, Task


def fit(task: Task) -> Fitted:
    head = task.linear_head(task.logit_scale * task.text)
    return Fitted(head, held_out=Rows(head.scores(task.features), task.labels) if len(task.labels) else None)
