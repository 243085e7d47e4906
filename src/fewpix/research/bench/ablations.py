"""The three ablations of the IDEA paper, as lists of runs."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from fewpix.research.bench import Run

BACKBONES = ("clip-rn50", "clip-rn101", "clip-b32", "clip-b16")
BACKBONE_METHODS = ("zero-shot", "coop", "clip-adapter", "tip", "tip-f", "idea", "t-idea")
_CENTRE = {"mix": 0.5, "cache_weight": 2.75, "sharpness": 2.0}
_SWEEPS = {
    ("α", "mix"): (0, 0.2, 0.4, 0.5, 0.8, 1),
    ("β", "cache_weight"): (0, 1, 2, 2.5, 2.75, 3),
    ("θ", "sharpness"): (0.5, 1, 1.5, 2, 3, 3.5),
}


def ablations(base: Run) -> Iterator[Run]:
    """α, β and θ one at a time, then T-IDEA's components. The third ablation is the main table, over `BACKBONES`."""
    for (symbol, name), values in _SWEEPS.items():
        for value in values:
            yield replace(base, method="idea", settings=_CENTRE | {name: float(value)}, variant=f"{symbol} = {value}")
    for projector, bias in product((0.0, 1.0), repeat=2):
        variant = f"projector {'on' if projector else 'off'}, latent bias {'on' if bias else 'off'}"
        yield replace(base, method="t-idea", settings={"projector": projector, "latent_bias": bias}, variant=variant)
