"""What runs an encoder: OpenVINO on a CPU, torch on a GPU."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from fewpix.arrays import Array
from fewpix.images.resize import Resize

ExitTest = Callable[[Array], bool]  # given a picture's features so far, whether it may stop here


@dataclass(frozen=True)
class TowerFacts:
    stage_widths: tuple[int, ...]
    final_width: int
    logit_scale: float | None  # `None` without a text tower


@dataclass(frozen=True)
class Output:
    features: Array  # float16, `(width,)`, or a prefix after an early exit
    patches: tuple[Array, ...] = ()  # float32, `(rows, columns, channels)`, for each stage that was asked for


class Backend(Protocol):
    """Callers run up to `workers` calls at once, each on up to `batch_size` pictures."""

    batch_size: int
    workers: int
    takes_exits: bool  # whether a photo that stops early saves time

    @property
    def name(self) -> str:
        """The runtime, device and precision. It is part of every cache key."""

    @property
    def facts(self) -> TowerFacts: ...

    def images(
        self, pixels: Sequence[Array], *, exit_tests: Sequence[ExitTest] = (), patch_stages: Sequence[int] = ()
    ) -> list[Output]:
        """For pictures as uint8 `(height, width, 3)`. Only on a GPU can their number change a last digit.

        `exit_tests`, if given, has one for each picture. They are only for a backend that `takes_exits`.
        """

    def texts(self, tokens: Array) -> Array:
        """`(texts, length)` to `(texts, final width)`."""


def patch_grid(state: Array, resize: Resize) -> Array:
    """One picture's state, `(tokens, channels)` or `(channels, rows, columns)`, as `(rows, columns, channels)`.

    Class and register tokens come first, and are fewer than would make a larger grid of the input's proportions.
    """
    if state.ndim == 3:
        return state.transpose(1, 2, 0)
    rows = math.isqrt(len(state) * resize.height // resize.width)
    columns = round(rows * resize.width / resize.height)
    return state[-rows * columns :].reshape(rows, columns, -1)
