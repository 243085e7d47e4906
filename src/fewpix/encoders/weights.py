"""Finding an encoder's files, here or on the Hugging Face Hub, and reading its configuration."""

import hashlib
import json
import logging
import os
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from fewpix.errors import FewpixError
from fewpix.files import cache_folder, write_text
from fewpix.images.resize import Resize

log = logging.getLogger(__name__)

DEFAULT_ENCODER = "siglip2-b16"
ENCODERS = {
    "siglip2-b16": "timm/ViT-B-16-SigLIP2",
    "clip-rn50": "timm/resnet50_clip.openai",
    "clip-rn101": "timm/resnet101_clip.openai",
    "clip-b32": "timm/vit_base_patch32_clip_224.openai",
    "clip-b16": "timm/vit_base_patch16_clip_224.openai",
}
_CONFIG = "open_clip_config.json"
_CHECKPOINTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
_CLIP_MEAN, _CLIP_STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


@dataclass(frozen=True)
class Weights:
    """An open_clip model's folder. `revision` is the Hub's commit, or a hash of a local folder's files."""

    name: str
    revision: str
    folder: Path

    @cached_property
    def config(self) -> dict[str, Any]:
        try:
            config: dict[str, Any] = json.loads((self.folder / _CONFIG).read_bytes())
            config["model_cfg"]["vision_cfg"], config["model_cfg"]["text_cfg"]
        except (ValueError, KeyError, TypeError):
            raise FewpixError(f"{self.folder / _CONFIG} does not describe an image and text model.") from None
        return config

    @property
    def text_config(self) -> dict[str, Any]:
        return dict(self.config["model_cfg"]["text_cfg"])

    @property
    def is_transformer(self) -> bool:
        vision = self.config["model_cfg"]["vision_cfg"]
        timm_name = vision.get("timm_model_name")
        return timm_name.startswith(("vit", "eva")) if timm_name else not isinstance(vision.get("layers"), list)

    @cached_property
    def preprocessing(self) -> dict[str, Any]:
        given = self.config.get("preprocess_cfg", {})
        size = self.config["model_cfg"]["vision_cfg"].get("image_size", 224)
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

    def load(self) -> Any:
        """The torch model. This open_clip call raises where its others fall back to random weights."""
        import open_clip

        try:
            model = open_clip.create_model_from_pretrained(f"local-dir:{self.folder}", return_transform=False)
        except Exception as error:
            raise FewpixError(
                f"Cannot load the encoder in {self.folder}: {error}. If a file there is damaged, fetch it again."
            ) from error
        return model.eval().requires_grad_(False)


def find_weights(name: str, revision: str | None = None) -> Weights:
    if name in ENCODERS or name.startswith("hf-hub:"):
        folder = _from_hub(ENCODERS.get(name) or name.removeprefix("hf-hub:"), revision)
        return Weights(name, folder.name, folder)
    folder = Path(name.removeprefix("local-dir:")).expanduser().absolute()
    if not folder.is_dir():
        raise FewpixError(f"No encoder '{name}'. Use {', '.join(ENCODERS)}, hf-hub:owner/name or a model's folder.")
    if not (folder / _CONFIG).is_file():
        raise FewpixError(f"{folder} has no {_CONFIG}. Give a folder in open_clip's layout.")
    found = _hash_folder(folder)
    if revision not in (None, found):
        raise FewpixError(f"The encoder in {folder} has changed since this classifier was fitted. Fit it again.")
    return Weights(str(folder), found, folder)


def _is_whole(folder: Path) -> bool:
    if not (folder / _CONFIG).is_file() or not any((folder / name).is_file() for name in _CHECKPOINTS):
        return False
    own_tokenizer = Weights("", "", folder).text_config.get("hf_tokenizer_name")
    return not own_tokenizer or all((folder / name).is_file() for name in ("tokenizer.json", "tokenizer_config.json"))


@cache
def _from_hub(repository: str, revision: str | None) -> Path:
    """The copy on disk if it is whole, so that nothing goes out once a model is downloaded."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        known = try_to_load_from_cache(repository, _CONFIG, revision=revision)
        if isinstance(known, str) and _is_whole(Path(known).parent):
            return Path(known).parent
        log.info("Downloading %s from the Hugging Face Hub. This happens once.", repository)
        for checkpoint in _CHECKPOINTS:
            files = [_CONFIG, checkpoint, "tokenizer.json", "tokenizer_config.json"]
            folder = Path(str(snapshot_download(repository, revision=revision, allow_patterns=files)))
            if _is_whole(folder):
                return folder
    except FewpixError:
        raise
    except Exception as error:  # the Hub client passes on its HTTP library's errors too
        raise FewpixError(
            f"Cannot download the encoder {repository}: {str(error).strip().splitlines()[0]} "
            "Check the name and the connection, then run this again, or give a local model folder."
        ) from error
    raise FewpixError(f"{repository} lacks open_clip's files ({_CONFIG}, weights, tokenizer.json), or is out of reach.")


def _hash_folder(folder: Path) -> str:
    """A hash of the model's files, remembered for as long as their sizes and change times hold."""
    files = sorted(path for path in folder.iterdir() if path.suffix in (".json", ".safetensors", ".bin", ".pt", ".pth"))
    stamps = repr([(path, (info := path.stat()).st_size, info.st_mtime_ns, info.st_ctime_ns) for path in files])
    note = cache_folder() / "encoders" / "revisions" / hashlib.sha256(os.fsencode(stamps)).hexdigest()
    if note.is_file() and len(known := note.read_bytes()) == 40 and known.isalnum():
        return known.decode()
    whole = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    try:
        write_text(note, whole.hexdigest()[:40])
    except (OSError, FewpixError):
        log.debug("The cache is not writable, so %s will be hashed again next time.", folder)
    return whole.hexdigest()[:40]
