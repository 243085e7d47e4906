"""Reading single tensors from a safetensors file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16, in which some checkpoints are saved)
import numpy as np
import safetensors

from fewpix.arrays import Array
from fewpix.encoders.weights import Weights


@dataclass(frozen=True)
class Checkpoint:
    """The tensors under `prefix`, as float32. The file is mapped for each read alone, which keeps memory low."""

    weights: Weights
    prefix: str = ""
    aliases: Mapping[str, str] = field(default_factory=dict)  # parts of a name, and how the file spells them

    def under(self, name: str) -> "Checkpoint":
        return replace(self, prefix=f"{self.prefix}{name}.")

    def _stored_name(self, name: str) -> str:
        name = self.prefix + name
        for usual, stored in self.aliases.items():
            name = name.replace(usual, stored)
        return name

    def __contains__(self, name: str) -> bool:
        with safetensors.safe_open(self.weights.checkpoint, "numpy") as file:
            return self._stored_name(name) in set(file.keys())

    def __getitem__(self, name: str) -> Array:
        with safetensors.safe_open(self.weights.checkpoint, "numpy") as file:
            return np.asarray(file.get_tensor(self._stored_name(name)), np.float32)

    def rows(self, name: str, numbers: Array) -> Array:
        with safetensors.safe_open(self.weights.checkpoint, "numpy") as file:
            table = file.get_slice(self._stored_name(name))
            return np.concatenate([table[number : number + 1] for number in numbers.tolist()], dtype=np.float32)
