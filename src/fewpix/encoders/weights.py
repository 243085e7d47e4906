"""An encoder's files, in open_clip's layout or in timm's, and what their configuration says."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fewpix.encoders.table import DEFAULT_ENCODER
from fewpix.errors import FewpixError, require
from fewpix.images.resize import Resize

OPEN_CLIP_CONFIG, TIMM_CONFIG = "open_clip_config.json", "config.json"
CHECKPOINTS = {
    OPEN_CLIP_CONFIG: ("open_clip_model.safetensors", "open_clip_pytorch_model.bin"),
    TIMM_CONFIG: ("model.safetensors",),
}
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json")
TORCH_MODULES = ("torch", "open_clip", "timm")
_CLIP_MEAN, _CLIP_STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
_TRANSFORMERS = ("vit", "eva")  # how timm's names for them start


@dataclass(frozen=True)
class Weights:
    """A model's folder. `revision` is the Hub's commit, or a hash of a local folder's files.

    An open_clip model has an image tower and a text tower; a timm model has the image tower alone.
    """

    name: str
    revision: str
    folder: Path
    size: int | None = None  # of the input, where it is not the model's own

    @cached_property
    def has_text(self) -> bool:
        return (self.folder / OPEN_CLIP_CONFIG).is_file()

    @property
    def _config_name(self) -> str:
        return OPEN_CLIP_CONFIG if self.has_text else TIMM_CONFIG

    @cached_property
    def _config(self) -> dict[str, Any]:
        file = self.folder / self._config_name
        try:
            config: dict[str, Any] = json.loads(file.read_bytes())
            if self.has_text:
                described = {"vision_cfg", "text_cfg"} <= set(config["model_cfg"])
            else:
                described = "architecture" in config and {"input_size", "mean", "std"} <= set(config["pretrained_cfg"])
        except (ValueError, KeyError, TypeError):
            described = False
        if not described:
            raise FewpixError(f"{file} describes neither an open_clip model nor a timm one. Give another encoder.")
        return config

    @property
    def checkpoint(self) -> Path:
        """The safetensors file, which older open_clip models lack."""
        return self.folder / CHECKPOINTS[self._config_name][0]

    @property
    def is_complete(self) -> bool:
        if not (self.folder / self._config_name).is_file():
            return False
        if not any((self.folder / name).is_file() for name in CHECKPOINTS[self._config_name]):
            return False
        own_tokenizer = self.text_config.get("hf_tokenizer_name")
        return not own_tokenizer or all((self.folder / name).is_file() for name in TOKENIZER_FILES)

    @property
    def vision_config(self) -> dict[str, Any]:
        """In open_clip's terms, whichever layout the folder has."""
        if self.has_text:
            return dict(self._config["model_cfg"]["vision_cfg"])
        return {
            "timm_model_name": self._config["architecture"],
            "timm_pool": self._config.get("global_pool"),
            "timm_proj": "none",
            "image_size": self.size or self._config["pretrained_cfg"]["input_size"][1:],
        } | ({"timm_model_kwargs": self._config["model_args"]} if "model_args" in self._config else {})

    @property
    def text_config(self) -> dict[str, Any]:
        return dict(self._config["model_cfg"]["text_cfg"]) if self.has_text else {}

    @property
    def is_transformer(self) -> bool:
        timm_name = self.vision_config.get("timm_model_name")
        if timm_name:
            return bool(timm_name.startswith(_TRANSFORMERS))
        return not isinstance(self.vision_config.get("layers"), list)

    @cached_property
    def preprocessing(self) -> dict[str, Any]:
        """A timm model is shown the whole frame: its own centre crop would cut off a subject at the edge."""
        if self.has_text:
            given = self._config.get("preprocess_cfg", {})
        else:
            given = self._config["pretrained_cfg"] | {"resize_mode": "squash"}
        size = self.vision_config.get("image_size", 224)
        height, width = (size, size) if isinstance(size, int) else size
        return {
            "width": width,
            "height": height,
            "mode": given.get("resize_mode") or "shortest",
            "interpolation": given.get("interpolation") or "bicubic",
            "mean": list(given.get("mean") or _CLIP_MEAN),
            "std": list(given.get("std") or _CLIP_STD),
        }

    @cached_property
    def resize(self) -> Resize:
        return Resize(*(self.preprocessing[name] for name in ("width", "height", "mode", "interpolation")))

    def require_text(self) -> None:
        if not self.has_text:
            raise FewpixError(f"{self.name} reads no text. Use an encoder that does, such as {DEFAULT_ENCODER}.")

    def require_torch(self, *further_modules: str) -> None:
        require("torch", *TORCH_MODULES, *further_modules, purpose=f"The encoder {self.name}")

    def load(self) -> Any:
        """The torch model. These calls raise where the libraries' others fall back to random weights."""
        self.require_torch()
        import open_clip
        import timm

        source = f"local-dir:{self.folder}"
        try:
            if self.has_text:
                model = open_clip.create_model_from_pretrained(source, return_transform=False)
            else:
                model = timm.create_model(source, pretrained=True, num_classes=0, img_size=self.size)
        except Exception as error:
            raise self.unloadable(error) from error
        return model.eval().requires_grad_(False)

    def unloadable(self, error: Exception) -> FewpixError:
        return FewpixError(
            f"Cannot load the encoder in {self.folder}: {error}. If a file there is damaged, fetch it again."
        )
