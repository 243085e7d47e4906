"""The table of methods. Each is a function from a `Task` to a `Fitted` head, in a file of its own.

Adding one takes that file and a row here, which also feeds the help text and the contract test.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from fewpix.errors import FewpixError

if TYPE_CHECKING:
    from fewpix.head import Head
    from fewpix.methods.task import Fitted, Task

_CACHE = ("cache_weight", "sharpness")
_TRAINING = ("epochs", "learning_rate")
_POSITIVE = ("sharpness", "ridge", "inverse_penalty", "layer_sharpness")


@dataclass(frozen=True)
class Method:
    name: str
    entry: str  # "module:function"; if the module also has "function_many", that fits many tasks in one batch
    settings: tuple[str, ...] = ()
    views: int = 0  # augmented views of each example
    most_rows: int = 0  # if set, large tasks get fewer views, to stay within this many in all
    needs_examples: bool = True  # for every class
    takes_descriptions: bool = False
    needs_descriptions: bool = False
    needs_prompts: bool = False  # a text tower with gradients
    takes_synthetic: bool = False
    bongard_only: bool = False

    def fit(self, task: "Task") -> "Fitted":
        self._check(task)
        module, function = self.entry.split(":")
        fitted: Fitted = getattr(import_module(f"{__name__}.{module}"), function)(task)
        return fitted

    def fit_many(self, tasks: Sequence["Task"]) -> list["Head"]:
        """For tasks of one shape with the same settings."""
        module, function = self.entry.split(":")
        if many := getattr(import_module(f"{__name__}.{module}"), f"{function}_many", None):
            self._check(tasks[0])
            return list(many(tasks))
        return [self.fit(task).head for task in tasks]

    def check_settings(self, settings: Mapping[str, float]) -> None:
        known = self.settings + ("views",) * bool(self.views)
        for name, value in settings.items():
            if name not in known:
                raise FewpixError(f"{self.name} has no setting '{name}'. It has: {', '.join(known) or 'none'}.")
            if not math.isfinite(value) or value < 0 or (value == 0 and name in _POSITIVE):
                raise FewpixError(f"{name} is {value}. Give a number {'above' if name in _POSITIVE else 'from'} 0.")

    def check_extras(self, descriptions: bool, synthetic: bool) -> None:
        if self.needs_descriptions and not descriptions:
            raise FewpixError(f"{self.name} needs --descriptions. Make them with: fewpix describe EXAMPLES -o FOLDER")
        if descriptions and not self.takes_descriptions:
            raise FewpixError(f"{self.name} does not use descriptions. Use auto, idea or t-idea.")
        if synthetic and not self.takes_synthetic:
            raise FewpixError(f"{self.name} does not use synthetic examples. Use auto, tt-dna or tt-dna-f.")

    def _check(self, task: "Task") -> None:
        self.check_settings(task.settings)
        if self.needs_examples and not task.counts.all():
            empty = ", ".join([name for name, count in zip(task.names, task.counts, strict=True) if not count][:10])
            raise FewpixError(f"{self.name} needs examples of every class. Add some for {empty}, or use auto.")
        self.check_extras(task.descriptions is not None, task.synthetic is not None)


_ROWS = (
    Method(
        "auto",
        "auto:fit",
        needs_examples=False,
        takes_descriptions=True,
        takes_synthetic=True,
    ),
    Method("zero-shot", "zero_shot:fit", needs_examples=False),
    Method("linear-probe", "linear_probe:fit", ("inverse_penalty",)),
    Method("coop", "coop:fit", _TRAINING, views=10, needs_prompts=True),
    Method("clip-adapter", "clip_adapter:fit", ("ratio", *_TRAINING), 10),
    Method("tip", "tip:fit", _CACHE, views=10),
    Method("tip-f", "tip:fit_trained", _CACHE + _TRAINING, views=10),
    Method("idea", "idea:fit", ("mix", *_CACHE), 10, takes_descriptions=True, needs_descriptions=True),
    Method(
        "t-idea",
        "idea:fit_trained",
        ("mix", *_CACHE, "projector", "latent_bias", *_TRAINING),
        views=10,
        takes_descriptions=True,
        needs_descriptions=True,
    ),
    Method("tt-dna", "tt_dna:fit", _CACHE, takes_synthetic=True),
    Method(
        "tt-dna-f",
        "tt_dna:fit_trained",
        (*_CACHE, "query_model", "textual_adapter", *_TRAINING),
        takes_synthetic=True,
    ),
    Method("gda", "gda:fit", ("gaussian_weight",), views=10),
    Method("proker", "proker:fit", ("sharpness", "ridge"), 10, most_rows=4096),
    Method(
        "lamp",
        "lamp:fit",
        ("sharpness", "ridge", "layer_share", "layer_sharpness", "layer_weights"),
        views=10,
        most_rows=4096,
    ),
    Method("protonet", "prototypes:fit_protonet", bongard_only=True),
    Method("meta-baseline", "prototypes:fit_meta_baseline", bongard_only=True),
    Method("standardised-svm", "svm:fit", bongard_only=True),
    Method("tpt", "tpt:fit", _TRAINING, needs_prompts=True, bongard_only=True),
    Method("bdc-adapter", "bdc:fit", _CACHE + _TRAINING, bongard_only=True),
)
METHODS = {method.name: method for method in _ROWS}


def method_names(bongard: bool = False) -> list[str]:
    return [name for name, method in METHODS.items() if bongard or not method.bongard_only]


def find_method(name: str, bongard: bool = False) -> Method:
    if name not in method_names(bongard):
        raise FewpixError(f"No method '{name}' here. Use one of {', '.join(method_names(bongard))}.")
    return METHODS[name]
