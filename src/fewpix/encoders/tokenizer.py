"""Text to the token ids that an encoder was trained on."""

import html
import json
import string
from collections.abc import Sequence

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.weights import Weights
from fewpix.errors import FewpixError

_NO_PUNCTUATION = str.maketrans({mark: " " if mark == "_" else None for mark in string.punctuation})


class Tokenizer:
    """A model that names a Hugging Face tokenizer runs on its `tokenizer.json`, without torch or transformers."""

    def __init__(self, weights: Weights) -> None:
        weights.require_text()
        config = weights.text_config
        self.length: int = config.get("context_length", 77)
        self._cleaning = config.get("tokenizer_kwargs", {}).get("clean", "whitespace")
        self._own = self._clip = None
        self.pad = 0
        self._stripped: int | None = None
        if config.get("hf_tokenizer_name"):
            import tokenizers

            try:
                self._own = tokenizers.Tokenizer.from_file(str(weights.folder / "tokenizer.json"))
                marks = json.loads((weights.folder / "tokenizer_config.json").read_bytes())
                self.pad = self._id_of(marks["pad_token"]) or 0
                if config.get("tokenizer_kwargs", {}).get("strip_sep_token"):  # as for CLIPA
                    self._stripped = self._id_of(marks.get("sep_token", "[SEP]"))
            except Exception as error:  # tokenizers raises the base class
                raise FewpixError(f"Cannot read the tokenizer in {weights.folder}: {error}. Fetch it again.") from None
            self._own.no_padding()
            self._own.no_truncation()
        else:
            weights.require_torch()
            from open_clip.tokenizer import SimpleTokenizer

            self._clip = SimpleTokenizer(**config.get("tokenizer_kwargs", {}))

    def _id_of(self, mark: str | dict[str, str]) -> int | None:
        assert self._own is not None
        found: int | None = self._own.token_to_id(mark["content"] if isinstance(mark, dict) else mark)
        return found

    def ids(self, text: str) -> list[int]:
        """All of a text's tokens with the start and end marks, however many."""
        if self._clip is not None:
            return [self._clip.sot_token_id, *self._clip.encode(text), self._clip.eot_token_id]
        import ftfy

        assert self._own is not None
        text = html.unescape(html.unescape(ftfy.fix_text(text)))
        if self._cleaning == "canonicalize":
            text = text.translate(_NO_PUNCTUATION)
        text = text if self._cleaning == "whitespace" else text.lower()
        return list(self._own.encode(" ".join(text.split())).ids)

    def fits(self, text: str) -> bool:
        return len(self.ids(text)) <= self.length

    def __call__(self, texts: Sequence[str]) -> Array:
        """`(len(texts), length)`. A longer text is cut, and keeps its end mark."""
        tokens = np.full((len(texts), self.length), self.pad, np.int64)
        for row, ids in zip(tokens, map(self.ids, texts), strict=True):
            row[: len(ids)] = ids if len(ids) <= self.length else [*ids[: self.length - 1], ids[-1]]
        return np.where(tokens == self._stripped, self.pad, tokens)
