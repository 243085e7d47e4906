"""The designs whose graphs fewpix builds straight from their safetensors, without torch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.architectures.checkpoint import Checkpoint
from fewpix.encoders.architectures.transformer import Transformer, embed_patches, layer_norm, linear
from fewpix.encoders.layout import stage_groups
from fewpix.encoders.weights import Weights
from fewpix.parallel import batched

if TYPE_CHECKING:
    from fewpix.graph import Graph


@dataclass(frozen=True)
class Design:
    width: int
    depth: int
    patch: int
    extra_tokens: int  # for the class and the registers
    pool: str  # "map" for attention pooling, "token" for the class token


# By timm's names.
DESIGNS = {
    "vit_base_patch16_siglip_224": Design(width=768, depth=12, patch=16, extra_tokens=0, pool="map"),
    "vit_small_patch14_reg4_dinov2": Design(width=384, depth=12, patch=14, extra_tokens=5, pool="token"),
    "vit_base_patch14_reg4_dinov2": Design(width=768, depth=12, patch=14, extra_tokens=5, pool="token"),
}
_SIGLIP_TEXT = {
    "width": 768,
    "heads": 12,
    "layers": 12,
    "no_causal_mask": True,
    "proj_bias": True,
    "pool_type": "last",
    "norm_kwargs": {"eps": 1e-6},
    "act_kwargs": {"approximate": "tanh"},
}
# Settings that leave the layers as they are.
_FREE_VISION = {"image_size", "timm_model_name", "timm_model_pretrained"}
_FREE_TEXT = {"context_length", "vocab_size", "hf_tokenizer_name", "tokenizer_kwargs"}
_OPEN_CLIP_NAMES = {
    "blocks.": "transformer.resblocks.",
    "norm1": "ln_1",
    "norm2": "ln_2",
    "attn.qkv.": "attn.in_proj_",
    "attn.proj": "attn.out_proj",
    "mlp.fc1": "mlp.c_fc",
    "mlp.fc2": "mlp.c_proj",
}


def supports(weights: Weights) -> bool:
    return knows_design(weights) and weights.checkpoint.is_file()


def knows_design(weights: Weights) -> bool:
    """Only where the configuration holds nothing that this file would ignore."""
    design = DESIGNS.get(weights.vision_config.get("timm_model_name", ""))
    if design is None:
        return False
    vision = {name: value for name, value in weights.vision_config.items() if name not in _FREE_VISION}
    text = {name: value for name, value in weights.text_config.items() if name not in _FREE_TEXT}
    return vision == {"timm_pool": design.pool, "timm_proj": "none"} and text in ({}, _SIGLIP_TEXT)


def embed_tokens(weights: Weights, tokens: Array) -> Iterator[Array]:
    """The token table stays out of the graph: it is larger than both towers together, and a text needs a few rows."""
    for texts in batched(tokens, 64):
        used, places = np.unique(texts, return_inverse=True)
        yield from Checkpoint(weights).rows("text.token_embedding.weight", used)[places]


def _new_graph() -> "Graph":
    from fewpix.graph import Graph  # onnx is slow to import, and only conversion needs it

    return Graph()


class NativeArchitecture:
    has_inner_layers = True

    def __init__(self, weights: Weights) -> None:
        self._weights, self._design = weights, DESIGNS[weights.vision_config["timm_model_name"]]

    @property
    def logit_scale(self) -> float:
        return float(np.exp(Checkpoint(self._weights)["logit_scale"]))

    @property
    def pools_by_attention(self) -> bool:
        return self._design.pool == "map"

    @property
    def _image_tensors(self) -> Checkpoint:
        return Checkpoint(self._weights, "visual.trunk." if self._weights.has_text else "")

    def patch_features(self, tokens: Any) -> Any:
        """Where it pools by attention: the last stage's tokens, a graph value, each as a final feature."""
        tensors = self._image_tensors
        normed = layer_norm(tokens, tensors.under("norm"))
        return Transformer(self._design.width).each_pooled_alone(normed, tensors.under("attn_pool"))

    def image_stages(self) -> Iterator[Any]:
        design, resize = self._design, self._weights.resize
        tensors = self._image_tensors
        layers, groups = Transformer(design.width), stage_groups(range(design.depth))
        count = design.extra_tokens + (resize.height // design.patch) * (resize.width // design.patch)
        for group in groups:
            graph = _new_graph()
            if group is groups[0]:
                image = self._normalise(graph.input("pixels", np.uint8, (1, resize.height, resize.width, 3)))
                tokens = embed_patches(image, tensors, resize.height, resize.width)
            else:
                tokens = graph.input("tokens", np.float32, (1, count, design.width))
            for number in group:
                tokens = layers.block(tokens, tensors.under(f"blocks.{number}"))
            features = layers.mean_token(tokens)
            if group is groups[-1]:
                features = np.concatenate([features, self._final_feature(tokens, layers, tensors)], axis=1)
            yield graph.finish({"state": tokens, "features": features})

    def _normalise(self, pixels: Any) -> Any:
        mean, deviation = (255 * np.reshape(self._weights.preprocessing[name], (3, 1, 1)) for name in ("mean", "std"))
        return (pixels.transpose(0, 3, 1, 2).astype(np.float32) - mean) * (1 / deviation)

    def _final_feature(self, tokens: Any, layers: Transformer, tensors: Checkpoint) -> Any:
        if self._design.pool == "token":
            return layer_norm(tokens[:, 0], tensors.under("norm"))
        return layers.attention_pool(layer_norm(tokens, tensors.under("norm")), tensors.under("attn_pool"))

    def text_stages(self) -> Iterator[Any]:
        config, tensors = self._weights.text_config, Checkpoint(self._weights, "text.", _OPEN_CLIP_NAMES)
        layers, groups = Transformer(config["width"], gelu="tanh"), stage_groups(range(config["layers"]))
        positions = tensors["positional_embedding"]
        for group in groups:
            graph = _new_graph()
            tokens = graph.input("tokens", np.float32, (1, *positions.shape))
            if group is groups[0]:
                tokens = tokens + positions
            for number in group:
                tokens = layers.block(tokens, tensors.under(f"blocks.{number}"))
            if group is groups[-1]:
                tokens = linear(layer_norm(tokens[:, -1], tensors.under("ln_final")), tensors.under("text_projection"))
            yield graph.finish({"state": tokens})
