"""Cleaning a model's answer, and shortening it to what the text encoder takes."""

import re
import unicodedata
from bisect import bisect_left
from functools import cached_property
from typing import Any

from fewpix.encoders.tokenizer import Tokenizer
from fewpix.research.pretrained import load_pretrained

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
        return load_pretrained("AutoTokenizer", self._name), load_pretrained("AutoModelForSeq2SeqLM", self._name)

    def __call__(self, text: str) -> str:
        if self._tokenizer.fits(text):
            return text
        words, model = self._bart
        limit = self._tokenizer.length
        inputs = words(text, truncation=True, max_length=1024, return_tensors="pt").to(model.device)
        tokens = model.generate(**inputs, min_length=limit // 2, max_length=limit - 2, num_beams=2)
        return self.trim(clean(words.decode(tokens[0], skip_special_tokens=True)) or text)

    def trim(self, text: str) -> str:
        """The longest start that fits, ending with a whole sentence if there is one."""
        length = bisect_left(range(1, len(text) + 1), True, key=lambda end: not self._tokenizer.fits(text[:end]))
        sentences = re.match(r".*[.!?](?=\s|$)", text[:length])
        return sentences[0] if sentences else text[:length].strip()
