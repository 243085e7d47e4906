"""The layers of a pre-norm transformer, on graph values shaped `(1, tokens, width)`. Tensors have timm's names."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from fewpix.arrays import Array
from fewpix.encoders.architectures.checkpoint import Checkpoint

_HEAD_WIDTH = 64
_EPSILON = 1e-6
_POOLING_EPSILON = 1e-5


@dataclass(frozen=True)
class Transformer:
    width: int
    gelu: str = "none"  # ONNX's name for the approximation

    def block(self, tokens: Any, tensors: Checkpoint) -> Any:
        mixed = linear(layer_norm(tokens, tensors.under("norm1")), tensors.under("attn.qkv"))
        attended = self._attention(*self._heads(mixed, 3))
        tokens = tokens + linear(attended, tensors.under("attn.proj"), _layer_scale(tensors, "ls1.gamma"))
        hidden = self._expand(layer_norm(tokens, tensors.under("norm2")), tensors)
        return tokens + linear(hidden, tensors.under("mlp.fc2"), _layer_scale(tensors, "ls2.gamma"))

    def attention_pool(self, tokens: Any, tensors: Checkpoint) -> Any:
        """SigLIP's head: one learned query attends to all tokens. Returns `(1, width)`."""
        query = tensors["latent"] @ tensors["q.weight"].T + tensors["q.bias"]
        query = tokens.graph.constant(query.reshape(1, -1, 1, _HEAD_WIDTH))
        attended = self._attention(query, *self._heads(linear(tokens, tensors.under("kv")), 2))
        return self._after_pooling(attended, tensors)[:, 0]

    def each_pooled_alone(self, tokens: Any, tensors: Checkpoint) -> Any:
        """What that head gives for each token if it attends to no other. Returns `(1, tokens, width)`."""
        values = tokens @ tensors["kv.weight"][self.width :].T + tensors["kv.bias"][self.width :]
        return self._after_pooling(values, tensors)

    def _after_pooling(self, attended: Any, tensors: Checkpoint) -> Any:
        pooled = linear(attended, tensors.under("proj"))
        hidden = self._expand(layer_norm(pooled, tensors.under("norm")), tensors)
        return pooled + linear(hidden, tensors.under("mlp.fc2"))

    def mean_token(self, tokens: Any) -> Any:
        """A stage's features: the mean of its tokens, each layer-normed without weights. Returns `(1, width)`."""
        ones = np.ones(self.width, np.float32)
        return tokens.graph.apply("LayerNormalization", tokens, ones, epsilon=_POOLING_EPSILON).mean(1)

    def _heads(self, joined: Any, parts: int) -> list[Any]:
        """Each part as `(1, heads, tokens, head width)`."""
        pieces = joined.graph.apply_for_many(parts, "Split", joined, axis=2, num_outputs=parts)
        return [each.reshape(1, -1, self.width // _HEAD_WIDTH, _HEAD_WIDTH).transpose(0, 2, 1, 3) for each in pieces]

    def _attention(self, queries: Any, keys: Any, values: Any) -> Any:
        logits = queries @ keys.transpose(0, 1, 3, 2) * _HEAD_WIDTH**-0.5
        attended = logits.graph.apply("Softmax", logits, axis=-1) @ values
        return attended.transpose(0, 2, 1, 3).reshape(1, -1, self.width)

    def _expand(self, tokens: Any, tensors: Checkpoint) -> Any:
        return tokens.graph.apply("Gelu", linear(tokens, tensors.under("mlp.fc1")), approximate=self.gelu)


def _layer_scale(tensors: Checkpoint, name: str) -> Array | float:
    return tensors[name] if name in tensors else 1.0


def linear(tokens: Any, tensors: Checkpoint, scale: Array | float = 1.0) -> Any:
    """`scale`, a factor on each output, is folded into the weights."""
    return tokens @ (tensors["weight"].T * scale) + tensors["bias"] * scale


def layer_norm(tokens: Any, tensors: Checkpoint) -> Any:
    return tokens.graph.apply("LayerNormalization", tokens, tensors["weight"], tensors["bias"], epsilon=_EPSILON)


def embed_patches(image: Any, tensors: Checkpoint, height: int, width: int) -> Any:
    """A normalised image, `(1, 3, height, width)`, to its class and register tokens, if any, and then its patches."""
    kernel = tensors["patch_embed.proj.weight"]
    channels, side = len(kernel), kernel.shape[-1]
    grid = image.graph.apply("Conv", image, kernel, tensors["patch_embed.proj.bias"], strides=[side, side])
    positions = _resample(tensors["pos_embed"][0], height // side, width // side)
    patches = grid.reshape(1, channels, -1).transpose(0, 2, 1) + positions
    extra = [tensors[name] for name in ("cls_token", "reg_token") if name in tensors]
    return np.concatenate([*extra, patches], axis=1) if extra else patches


def _resample(positions: Array, rows: int, columns: int) -> Array:
    """Position embeddings for another grid. Pillow's bicubic filter is the antialiased one that timm uses."""
    side = round(len(positions) ** 0.5)
    planes = (Image.fromarray(plane.reshape(side, side)) for plane in np.ascontiguousarray(positions.T))
    resampled = [np.asarray(plane.resize((columns, rows), Image.Resampling.BICUBIC)) for plane in planes]
    return np.stack(resampled, axis=-1).reshape(rows * columns, -1)
