"""The table of methods. Each is a function from a `Task` to a `Fitted` head, in a file of its own.

Adding one takes that file and a row here, which also feeds the help text and the contract test.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from fewpix.errors import FewpixError, require

if TYPE_CHECKING:
    from fewpix.arrays import Array
    from fewpix.heads.head import Head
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
    from_patches: str | None = None  # "module:function" that turns the last patch grid into further features
    needs_examples: bool = True  # for every class
    learns_from_examples: bool = True
    needs_text: bool = False  # an encoder with a text tower
    needs_torch: bool = False
    needs_prompts: bool = False  # a text tower with gradients
    takes_descriptions: bool = False
    needs_descriptions: bool = False
    takes_synthetic: bool = False
    takes_unlabelled: bool = False
    takes_several_encoders: bool = False
    takes_any_job: bool = False  # also a single class, tags, and growing a classifier
    calibration_spread: float = 1.0  # how far, as a log factor, held-out examples may plausibly move its logit scale
    bongard_only: bool = False

    def fit(self, task: "Task") -> "Fitted":
        self._check(task)
        fitted: Fitted = _find(self.entry)(task)
        return fitted

    def fit_many(self, tasks: Sequence["Task"]) -> list["Head"]:
        """For tasks of one shape with the same settings."""
        self._check(tasks[0])
        if many := _find(f"{self.entry}_many"):
            return list(many(tasks))
        return [self.fit(task).head for task in tasks]

    def patch_features(self, grid: "Array") -> "Array":
        """`(rows, columns, channels)` to the vector that follows a photo's usual features."""
        assert self.from_patches is not None
        features: Array = _find(self.from_patches)(grid)
        return features

    def check_installed(self) -> None:
        if self.needs_torch:
            require("torch", "torch", purpose=f"The method {self.name}")

    def check_encoders(self, count: int, has_text: bool) -> None:
        if count > 1 and not self.takes_several_encoders:
            raise FewpixError(f"{self.name} uses one encoder. Name just one, or use auto.")
        if self.needs_text and not has_text:
            raise FewpixError(f"{self.name} needs an encoder that reads text. Choose another encoder, or use auto.")

    def check_job(self, job: str) -> None:
        if not self.takes_any_job:
            raise FewpixError(f"{self.name} is not made for {job}. Use the method auto.")

    def check_settings(self, settings: Mapping[str, float]) -> None:
        known = (*self.settings, "views") if self.views else self.settings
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
        self.check_installed()
        self.check_settings(task.settings)
        self.check_encoders(len(task.layout.sections), task.layout.main.has_text)
        if self.needs_examples and not task.counts.all():
            empty = ", ".join([name for name, count in zip(task.names, task.counts, strict=True) if not count][:10])
            raise FewpixError(f"{self.name} needs examples of every class. Add some for {empty}, or use auto.")
        self.check_extras(task.descriptions is not None, task.synthetic is not None)


def _find(entry: str) -> Any:
    module, function = entry.split(":")
    return getattr(import_module(f"{__name__}.{module}"), function, None)


_DESCRIBED: dict[str, Any] = {"needs_text": True, "takes_descriptions": True, "needs_descriptions": True}
_PROMPTED: dict[str, Any] = {"needs_text": True, "needs_torch": True, "needs_prompts": True}
_ROWS = (
    Method(
        "auto",
        "auto:fit",
        needs_examples=False,
        takes_descriptions=True,
        takes_synthetic=True,
        takes_unlabelled=True,
        takes_several_encoders=True,
        takes_any_job=True,
        calibration_spread=0.25,
    ),
    Method("zero-shot", "papers.zero_shot:fit", needs_examples=False, learns_from_examples=False, needs_text=True),
    Method("linear-probe", "papers.linear_probe:fit", ("inverse_penalty",)),
    Method("coop", "papers.coop:fit", _TRAINING, views=10, **_PROMPTED),
    Method(
        "clip-adapter", "papers.clip_adapter:fit", ("ratio", *_TRAINING), views=10, needs_text=True, needs_torch=True
    ),
    Method("tip", "papers.tip:fit", _CACHE, views=10),
    Method("tip-f", "papers.tip:fit_trained", _CACHE + _TRAINING, views=10, needs_torch=True),
    Method("idea", "papers.idea:fit", ("mix", *_CACHE), views=10, **_DESCRIBED),
    Method(
        "t-idea",
        "papers.idea:fit_trained",
        ("mix", *_CACHE, "projector", "latent_bias", *_TRAINING),
        views=10,
        needs_torch=True,
        **_DESCRIBED,
    ),
    Method("tt-dna", "papers.tt_dna:fit", _CACHE, takes_synthetic=True),
    Method(
        "tt-dna-f",
        "papers.tt_dna:fit_trained",
        (*_CACHE, "query_model", "textual_adapter", *_TRAINING),
        needs_torch=True,
        takes_synthetic=True,
    ),
    Method("gda", "papers.gda:fit", ("gaussian_weight",), views=10),
    Method("proker", "papers.proker:fit", ("sharpness", "ridge"), views=10, most_rows=4096),
    Method(
        "lamp",
        "papers.lamp:fit",
        ("sharpness", "ridge", "layer_share", "layer_sharpness", "layer_weights"),
        views=10,
        most_rows=4096,
    ),
    Method("protonet", "papers.prototypes:fit_protonet", bongard_only=True),
    Method("meta-baseline", "papers.prototypes:fit_meta_baseline", bongard_only=True),
    Method("standardised-svm", "papers.svm:fit", bongard_only=True),
    Method("tpt", "papers.tpt:fit", _TRAINING, bongard_only=True, **_PROMPTED),
    Method(
        "bdc-adapter",
        "papers.bdc:fit",
        _CACHE + _TRAINING,
        from_patches="papers.bdc:distance_covariance",
        needs_torch=True,
        bongard_only=True,
    ),
)
METHODS = {method.name: method for method in _ROWS}


def method_names(bongard: bool = False) -> list[str]:
    return [name for name, method in METHODS.items() if bongard or not method.bongard_only]


def find_method(name: str, bongard: bool = False) -> Method:
    if name not in method_names(bongard):
        raise FewpixError(f"No method '{name}' here. Use one of {', '.join(method_names(bongard))}.")
    return METHODS[name]
