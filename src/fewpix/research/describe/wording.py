"""Cleaning a model's answer, and shortening it to what the text encoder takes."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from fewpix.encoders.tokenizer import Tokenizer
from fewpix.research.pretrained import load_language_model, load_pretrained

DEFAULT_SUMMARISER = "facebook/bart-large-cnn"
_NOISE = (
    (r"(?s)<think>.*?(</think>|$)", " "),
    (r"\x1b\[[0-9;]*[A-Za-z]|\\[nrt]|</?[a-z_|]+>", " "),  # terminal codes, escapes written out, tags
    (r"!?\[([^\]]*)\]\([^)]*\)", r"\1"),  # links
    (r"(?m)^\s*(#+|[-*+•>]|\d+[.)])\s+|-{3,}", " "),  # headings, lists and rules
    (r"[*`~\\]", ""),
    (r"[_|#]", " "),
)


def clean(answer: str) -> str:
    """Plain sentences on one line; empty if no word is left."""
    for pattern, replacement in _NOISE:
        answer = re.sub(pattern, replacement, answer)
    kept = "".join(" " if unicodedata.category(mark) in ("Cc", "Cf", "Cs", "So") else mark for mark in answer)
    return " ".join(kept.split()) if any(map(str.isalpha, kept)) else ""


class Shortener:
    """BART summarises an answer that is too long. It counts tokens its own way, so the result is then trimmed."""

    def __init__(self, tokenizer: Tokenizer, model: str) -> None:
        self._tokenizer, self._name = tokenizer, model

    @cached_property
    def _bart(self) -> tuple[Any, Any]:
        return load_pretrained("AutoTokenizer", self._name), load_language_model("AutoModelForSeq2SeqLM", self._name)

    def fits(self, text: str) -> bool:
        return self._tokenizer.fits(text)

    def summarise(self, texts: Sequence[str]) -> list[str]:
        """Many at once take little longer than one."""
        words, model = self._bart
        limit = self._tokenizer.length
        inputs = words(list(texts), padding=True, truncation=True, max_length=1024, return_tensors="pt")
        tokens = model.generate(**inputs.to(model.device), min_length=limit // 2, max_length=limit - 2, num_beams=2)
        summaries = words.batch_decode(tokens, skip_special_tokens=True)
        return [self.trim(clean(summary) or text) for summary, text in zip(summaries, texts, strict=True)]

    def trim(self, text: str) -> str:
        """The longest start that fits, ending with a whole sentence if there is one."""
        length = bisect_left(range(1, len(text) + 1), True, key=lambda end: not self.fits(text[:end]))
        sentences = re.match(r".*[.!?](?=\s|$)", text[:length])
        return sentences[0] if sentences else text[:length].strip()
