"""An encoder's towers as ONNX graphs, in stages. The same graphs run on the CPU and go into the export.

Each stage takes the state that the one before it gave, with a batch of one. An image tower starts from uint8 pixels
shaped `(1, height, width, 3)`, and each stage also gives its features. A text tower ends in the text's feature.
"""

from collections.abc import Iterator
from typing import Any, Protocol

from fewpix.arrays import Array
from fewpix.encoders.architectures import native
from fewpix.encoders.weights import Weights


class Architecture(Protocol):
    @property
    def logit_scale(self) -> float:
        """The factor on cosines that the towers were trained with."""

    @property
    def has_inner_layers(self) -> bool:
        """Whether each image stage gives a pooled vector. If not, one stage gives the final feature alone."""

    def image_stages(self) -> Iterator[Any]: ...

    def text_stages(self) -> Iterator[Any]: ...


def open_architecture(weights: Weights) -> Architecture:
    """Built from the checkpoint where fewpix knows the design, and otherwise exported from torch."""
    if native.supports(weights):
        return native.NativeArchitecture(weights)
    weights.require_torch("onnxscript")
    from fewpix.encoders.architectures.exported import ExportedArchitecture

    return ExportedArchitecture(weights)


def text_inputs(weights: Weights, tokens: Array) -> Iterator[Array]:
    """For each row of `tokens`, what the text tower's first stage takes, without the batch axis."""
    return native.embed_tokens(weights, tokens) if native.supports(weights) else iter(tokens)
