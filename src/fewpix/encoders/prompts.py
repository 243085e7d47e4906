"""An open_clip text tower that is handed its token vectors, so that prompts can be learned."""

from collections.abc import Sequence
from typing import Any

import open_clip
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewpix.encoders.tokenizer import Tokenizer


class TextTower(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        tables = [module for module in model.modules() if isinstance(module, nn.Embedding)]
        self.embedding = max(tables, key=lambda table: table.num_embeddings)

    def forward(self, tokens: Tensor, vectors: Tensor) -> Tensor:
        with self.embedding.register_forward_hook(lambda *_: vectors):
            features: Tensor = self.model.encode_text(tokens)
        return features


class LearnedPrompts:
    """Text features of prompts whose first tokens are free vectors, with gradients."""

    def __init__(self, model: Any, tokenizer: Tokenizer, device: str, mixed_precision: bool) -> None:
        model.visual = None
        self._tower, self._tokenizer = TextTower(model).to(device), tokenizer
        self._device, self._mixed_precision = torch.device(device), mixed_precision
        self.width = self._tower.embedding.embedding_dim

    def __call__(self, vectors: Tensor, endings: Sequence[str]) -> Tensor:
        """`vectors`: `(len(endings), count, width)`, put before each ending. Returns unit-length rows."""
        count = vectors.shape[1]
        tokens = torch.from_numpy(self._tokenizer(["x " * count + ending for ending in endings])).to(self._device)
        start = len(self._tokenizer.ids("")) - 1  # after the start mark, where there is one
        model, shorter = self._tower.model, {}
        if isinstance(model, open_clip.CLIP) and model.attn_mask is not None and model.text_pool_type == "argmax":
            # Attention looks only backwards, so the padding can go, and with it most of the arithmetic.
            length = int(tokens.argmax(1).max()) + 1
            tokens = tokens[:, :length]
            shorter = {
                "model.positional_embedding": model.positional_embedding[:length],
                "model.attn_mask": model.attn_mask[:length, :length],
            }
        fixed = self._tower.embedding(tokens)
        joined = torch.cat([fixed[:, :start], vectors.to(self._device), fixed[:, start + count :]], 1)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._mixed_precision):
            features = torch.func.functional_call(self._tower, shorter, (tokens, joined))
        return functional.normalize(features.float(), dim=-1).cpu()
