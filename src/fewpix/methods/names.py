"""Going by class names, with less confidence where the encoder has little to say.

Text encoders learn from captions of everyday photos. On textures, micrographs and the like, their image features lie
near a blank frame's, and a name's logit is then mostly an offset that all the photos share.
"""

from dataclasses import replace

import numpy as np

from fewpix.arrays import Array, unit
from fewpix.heads.head import Damping, Prior
from fewpix.methods.tags import presence_prior
from fewpix.methods.task import Task

_CLEAR, _VAGUE = 0.55, 0.9  # cosines to a blank frame
_LEAST_FACTOR = 0.2
_REGAINED = 0.7  # what is left after the offsets needs less damping


def vagueness(task: Task, features: Array) -> float:
    """From 0, for everyday photos, to 1, for those in which the encoder sees no more than in a blank frame."""
    if task.blanks is None:
        return 0.0
    cosines = task.final(features) @ unit(task.blanks.mean(0))
    return float(np.clip((cosines - _CLEAR) / (_VAGUE - _CLEAR), 0, 1).mean())


def name_prior(task: Task) -> Prior:
    """Zero-shot logits, damped for vague photos. In a folder of such photos, the shared offsets are taken off.

    Beside a catch-all class, they are instead the log odds that the photo shows each other class.
    """
    if task.catch_alls is not None:
        prior = presence_prior(task.layout, ~task.catch_alls)
        assert prior.bias is not None
        return replace(prior, bias=prior.bias * ~task.catch_alls)
    prior = task.zero_shot
    if task.blanks is None:
        return prior
    slope = (1 - _LEAST_FACTOR) / (_VAGUE - _CLEAR)
    damping = Damping(-slope * unit(task.blanks.mean(0))[:, None], 1 + slope * _CLEAR, _LEAST_FACTOR)
    if task.folder is None:
        return replace(prior, damping=damping)
    share = vagueness(task, task.folder)
    weight = prior.weight / (1 - _REGAINED * share)
    return replace(prior, weight=weight, bias=-share * weight @ task.final(task.folder).mean(0), damping=damping)
