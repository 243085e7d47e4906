"""An open_clip image tower cut into stages, in torch. Every backend and the ONNX export run these modules."""

from collections.abc import Sequence
from typing import Any

import torch
from open_clip.modified_resnet import ModifiedResNet
from open_clip.transformer import VisionTransformer
from timm.models.vision_transformer import VisionTransformer as TimmTransformer
from torch import Tensor, nn
from torch.nn import functional

from fewpix.encoders.layout import MAX_STAGES, Layout
from fewpix.encoders.weights import Weights


class Step(nn.Module):
    """Some of a tower's own methods and layers, one after another. It holds the tower so that tracing finds it."""

    def __init__(self, owner: nn.Module, *calls: Any) -> None:
        super().__init__()
        self.owner, self.calls = owner, calls

    def forward(self, state: Tensor) -> Tensor:
        for call in self.calls:
            state = call(state)
        return state


class Normalise(nn.Module):
    """uint8 `(batch, height, width, 3)` to the model's input."""

    mean: Tensor
    scale: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("scale", 1 / (255 * torch.tensor(std).view(3, 1, 1)))

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels.permute(0, 3, 1, 2).float() - self.mean) * self.scale


def pool(state: Tensor) -> Tensor:
    """The mean of layer-normed tokens, or the cubic mean of a convolutional map."""
    if state.ndim == 3:
        return functional.layer_norm(state.float(), (int(state.shape[-1]),)).mean(1)
    return state.float().clamp(min=1e-3).pow(3).mean((2, 3)).pow(1 / 3)


class Stage(nn.Module):
    """State to `(next state, features)`."""

    def __init__(self, body: nn.Module, finish: nn.Module | None = None, pooled: bool = True) -> None:
        super().__init__()
        self.body, self.finish, self.pooled = body, finish, pooled

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        state = self.body(state)
        if self.finish is None:
            return state, pool(state)
        final = self.finish(state).float()
        return state, torch.cat([pool(state), final], 1) if self.pooled else final


def split(model: Any, weights: Weights) -> list[Stage]:
    """Towers of other designs make one stage, with the final feature alone."""
    visual, trunk = model.visual, getattr(model.visual, "trunk", None)
    normalise = Normalise(weights.preprocessing["mean"], weights.preprocessing["std"])
    if isinstance(visual, VisionTransformer):
        start, blocks = Step(visual, visual._embeds), list(visual.transformer.resblocks)
        projection = [] if visual.proj is None else [lambda pooled: pooled @ visual.proj]
        finish = Step(visual, lambda tokens: visual._pool(tokens)[0], *projection)
    elif trunk is not None and type(trunk) is TimmTransformer:
        start, blocks = Step(trunk, trunk.patch_embed, trunk._pos_embed, trunk.norm_pre), list(trunk.blocks)
        finish = Step(visual, trunk.norm, trunk.forward_head, visual.head)
    elif isinstance(visual, ModifiedResNet):
        start, blocks = Step(visual, visual.stem, visual.layer1), [visual.layer2, visual.layer3, visual.layer4]
        finish = Step(visual, visual.attnpool)
    else:
        return [Stage(normalise, Step(model, model.encode_image), pooled=False).eval()]
    count = min(MAX_STAGES, len(blocks))
    groups = [blocks[i * len(blocks) // count : (i + 1) * len(blocks) // count] for i in range(count)]
    groups[0] = [normalise, start, *groups[0]]
    return [Stage(nn.Sequential(*group), finish if group is groups[-1] else None).eval() for group in groups]


def blank_pixels(weights: Weights) -> Tensor:
    return torch.zeros(1, weights.resize.height, weights.resize.width, 3, dtype=torch.uint8)


@torch.no_grad()
def measure(stages: Sequence[Stage], weights: Weights) -> Layout:
    state, widths = blank_pixels(weights), []
    for stage in stages:
        state, features = stage(state)
        widths.append(pool(state).shape[1] if stage.pooled else 0)
    return Layout(tuple(width for width in widths if width), features.shape[1] - widths[-1])
