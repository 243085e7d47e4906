"""IDEA and T-IDEA, the Image Description Enhanced CLIP-Adapter. Its α, β, θ are `mix`, `cache_weight`, `sharpness`.

    IDEA:    mᵢ = (1 − α) sᵢ·x + α dᵢ·x
    T-IDEA:  mᵢ = (1 − α) sᵢ·x + α dᵢ·(x + Wx) + eᵢ·x

Both are linear in x, so each folds into one key for each example. From the official code come the factor 100, AdamW
and training at θ = 1. From the paper come the form of mᵢ while training (at α = 0.5), W and E without biases, the
rate and the 50 epochs. W and E start at zero, which is IDEA, and the last epoch is kept.
"""

from fewpix.arrays import Array
from fewpix.methods.papers.cache_model import GRID, Cache
from fewpix.methods.papers.tip import starting_weight
from fewpix.methods.search import search
from fewpix.methods.task import Fitted, Task

_GRID = {"mix": [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9], **GRID}
_DEFAULT = {"mix": 0.5, "sharpness": 2.0, "cache_weight": 2.75}  # the paper's, for ImageNet


class Described(Cache):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        assert task.descriptions is not None
        self.text_keys = task.descriptions
        self.bias: Array | float = 0.0

    def keys(self, mix: float) -> Array:
        return (1 - mix) * self.image_keys + mix * self.text_keys + self.bias


class Trained(Described):
    def __init__(self, task: Task, weight: float) -> None:
        import torch

        from fewpix.methods.training import array, tensor

        super().__init__(task)
        mix, width = task.setting("mix", _DEFAULT["mix"]), task.layout.final_width
        fixed, descriptions = tensor(self.keys(mix)), tensor(self.text_keys)
        projector = torch.zeros(width, width, requires_grad=bool(task.setting("projector", 1)))
        bias = torch.zeros(fixed.shape, requires_grad=bool(task.setting("latent_bias", 1)))

        def match(queries: torch.Tensor) -> torch.Tensor:
            return queries @ (fixed + bias).T + (mix * queries @ projector.T) @ descriptions.T

        if parameters := [part for part in (projector, bias) if part.requires_grad]:
            self.train(parameters, match, weight, rate=5e-4, epochs=50)
        self.text_keys, self.bias = self.text_keys + self.text_keys @ array(projector), array(bias)


def fit(task: Task) -> Fitted:
    return search(task, Described, _GRID, _DEFAULT)


def fit_trained(task: Task) -> Fitted:
    weight = starting_weight(task)
    default = _DEFAULT | {"sharpness": 1.0, "cache_weight": weight}
    return search(task, lambda part: Trained(part, weight), _GRID, default, folds=1)
