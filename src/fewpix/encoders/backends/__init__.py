"""What runs an encoder: OpenVINO on a CPU, torch on a GPU."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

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


class Readout(ABC):
    """Further features from a transformer's patches, worked out on the device that holds those."""

    @property
    @abstractmethod
    def patch_stages(self) -> list[int]: ...

    @abstractmethod
    def read_out(self, features: Any, layers: Sequence[Any], grid: tuple[int, int]) -> Any:
        """From graph values: the tower's features, `(1, width)`, and each stage's `(1, rows × columns, channels)`."""


def readout_graph(readout: Readout, width: int, grid: tuple[int, int], channels: int) -> Any:
    """From the tower's features and the stages' patches to those features followed by the readout's."""
    from fewpix.graph import trace  # onnx is slow to import

    def formula(features: Any, *layers: Any) -> list[Any]:
        return [np.concatenate([features, readout.read_out(features, layers, grid)], axis=1)]

    return trace(formula, [(1, width), *[(1, grid[0] * grid[1], channels)] * len(readout.patch_stages)])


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

    def with_readout(self, pixels: Sequence[Array], readout: Readout, exit_tests: Sequence[ExitTest]) -> list[Array]:
        """The features of `images`, each followed by the readout's unless the picture left early."""

    def texts(self, tokens: Array) -> Array:
        """`(texts, length)` to `(texts, final width)`."""


def grid_of(tokens: int, resize: Resize) -> tuple[int, int]:
    """Class and register tokens come first, and are fewer than would make a larger grid of the input's proportions."""
    rows = math.isqrt(tokens * resize.height // resize.width)
    return rows, round(rows * resize.width / resize.height)


def patch_grid(state: Array, resize: Resize) -> Array:
    """One picture's state, `(tokens, channels)` or `(channels, rows, columns)`, as `(rows, columns, channels)`."""
    if state.ndim == 3:
        return state.transpose(1, 2, 0)
    rows, columns = grid_of(len(state), resize)
    return state[-rows * columns :].reshape(rows, columns, -1)
