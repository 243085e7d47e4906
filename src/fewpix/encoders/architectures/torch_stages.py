"""A torch image tower cut into stages. The GPU runs these modules, and designs that fewpix cannot build export them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from open_clip.modified_resnet import ModifiedResNet
from open_clip.transformer import VisionTransformer as ClipTransformer
from timm.models.convnext import ConvNeXt
from timm.models.eva import Eva
from timm.models.fastvit import FastVit
from timm.models.resnet import ResNet
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from fewpix.encoders.layout import stage_groups
from fewpix.encoders.weights import Weights

Layer = Callable[[Tensor], Tensor]


def mean_token(state: Tensor) -> Tensor:
    """The mean of the layer-normed tokens, `(batch, tokens, width)`, or positions, `(batch, width, rows, columns)`."""
    tokens = state if state.ndim == 3 else state.flatten(2).mT
    return functional.layer_norm(tokens.float(), (int(tokens.shape[-1]),)).mean(1)


def cubic_mean(state: Tensor) -> Tensor:
    """Generalised mean pooling, for maps that end in a ReLU."""
    return state.float().clamp(min=1e-3).pow(3).mean((2, 3)).pow(1 / 3)


@dataclass(frozen=True)
class Cut:
    """A tower as a chain of layers. A stage may end after any of the `blocks`."""

    start: Sequence[Layer]
    blocks: Sequence[Layer]
    finish: Sequence[Layer]
    pool: Layer = mean_token


def _clip_transformer(tower: Any, blank: Tensor) -> Cut:
    def project(tokens: Tensor) -> Tensor:
        pooled: Tensor = tower._pool(tokens)[0]
        return pooled if tower.proj is None else pooled @ tower.proj

    return Cut([tower._embeds], list(tower.transformer.resblocks), [project])


def _clip_resnet(tower: Any, blank: Tensor) -> Cut:
    return Cut([tower.stem, tower.layer1], [tower.layer2, tower.layer3, tower.layer4], [tower.attnpool], cubic_mean)


def _transformer(tower: Any, blank: Tensor) -> Cut:
    start = [tower.patch_embed, tower._pos_embed, tower.norm_pre]
    return Cut(start, list(tower.blocks), [tower.norm, tower.forward_head])


def _eva(tower: Any, blank: Tensor) -> Cut:
    """EVA and PE-Core. Their rotary embedding depends only on the input's size, so it is worked out once."""
    rope = tower._pos_embed(tower.patch_embed(blank))[1]
    tower.register_buffer("fixed_rope", None if rope is None else rope.clone(), persistent=False)

    def with_rope(number: int) -> Layer:
        if getattr(tower, "rope_mixed", False):
            return lambda tokens: tower.blocks[number](tokens, rope=tower.fixed_rope[number])
        return lambda tokens: tower.blocks[number](tokens, rope=tower.fixed_rope)

    start = [tower.patch_embed, lambda patches: tower._pos_embed(patches)[0], tower.norm_pre]
    return Cut(start, [with_rope(number) for number in range(len(tower.blocks))], [tower.norm, tower.forward_head])


def _convnext(tower: Any, blank: Tensor) -> Cut:
    return Cut([tower.stem, tower.stages[0]], list(tower.stages[1:]), [tower.norm_pre, tower.forward_head])


def _fastvit(tower: Any, blank: Tensor) -> Cut:
    """MobileCLIP's towers."""
    return Cut([tower.stem, tower.stages[0]], list(tower.stages[1:]), [tower.final_conv, tower.forward_head])


def _resnet(tower: Any, blank: Tensor) -> Cut:
    start = [tower.conv1, tower.bn1, tower.act1, tower.maxpool, tower.layer1]
    return Cut(start, [tower.layer2, tower.layer3, tower.layer4], [tower.forward_head], cubic_mean)


# By exact type, since a subclass may run its layers differently.
CUTS: dict[type, Callable[[Any, Tensor], Cut]] = {
    ClipTransformer: _clip_transformer,
    ModifiedResNet: _clip_resnet,
    VisionTransformer: _transformer,
    Eva: _eva,
    ConvNeXt: _convnext,
    FastVit: _fastvit,
    ResNet: _resnet,
}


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


class Stage(nn.Module):
    """State to `(next state, features)`. It holds the layers' `owners`, so that moving or exporting it finds them."""

    def __init__(
        self, owners: Sequence[nn.Module], body: Sequence[Layer], pool: Layer | None, finish: Sequence[Layer]
    ) -> None:
        super().__init__()
        self.owners = nn.ModuleList(owners)
        self.body, self.pool, self.finish = tuple(body), pool, tuple(finish)

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        state = _run(self.body, state)
        parts = [self.pool(state)] if self.pool else []
        if self.finish:
            parts.append(_run(self.finish, state).float())
        return state, torch.cat(parts, 1)


def _run(layers: Sequence[Layer], state: Tensor) -> Tensor:
    for layer in layers:
        state = layer(state)
    return state


def blank_pixels(weights: Weights) -> Tensor:
    return torch.zeros(1, weights.resize.height, weights.resize.width, 3, dtype=torch.uint8)


@torch.no_grad()
def split(model: Any, weights: Weights) -> list[Stage]:
    """A tower of a design that the table lacks makes one stage, with the final feature alone."""
    visual = model.visual if weights.has_text else model
    tower = getattr(visual, "trunk", visual)  # open_clip wraps timm's models, and adds a head of its own
    normalise = Normalise(weights.preprocessing["mean"], weights.preprocessing["std"])
    owners = [normalise, visual]
    if type(tower) not in CUTS:
        whole = model.encode_image if weights.has_text else model
        return [Stage(owners, [normalise], pool=None, finish=[whole]).eval()]
    cut = CUTS[type(tower)](tower, normalise(blank_pixels(weights)))
    groups = stage_groups(cut.blocks)
    groups[0] = [normalise, *cut.start, *groups[0]]
    finish = cut.finish if tower is visual else [*cut.finish, visual.head]
    return [Stage(owners, group, cut.pool, finish if group is groups[-1] else ()).eval() for group in groups]
