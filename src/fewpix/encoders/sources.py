"""Finding an encoder's files, in a folder or on the Hugging Face Hub."""

import contextlib
import hashlib
import logging
import os
from functools import cache
from pathlib import Path

from fewpix.encoders.architectures import native
from fewpix.encoders.table import ENCODERS
from fewpix.encoders.weights import CHECKPOINTS, OPEN_CLIP_CONFIG, TIMM_CONFIG, TOKENIZER_FILES, Weights
from fewpix.errors import FewpixError
from fewpix.files import cache_folder, write_text

log = logging.getLogger(__name__)


def find_weights(name: str, revision: str | None = None) -> Weights:
    """`name` is from the table, or `hf-hub:owner/name`, or a folder."""
    if entry := ENCODERS.get(name):
        folder = _from_hub(entry.repository, revision, OPEN_CLIP_CONFIG if entry.has_text else TIMM_CONFIG)
        return Weights(name, folder.name, folder, entry.size)
    if name.startswith("hf-hub:"):
        folder = _from_hub(name.removeprefix("hf-hub:"), revision, None)
        return Weights(name, folder.name, folder)
    folder = local_folder(name)
    if not folder.is_dir():
        raise FewpixError(f"No encoder '{name}'. Use {', '.join(ENCODERS)}, hf-hub:owner/name or a model's folder.")
    if not any((folder / config).is_file() for config in CHECKPOINTS):
        raise FewpixError(f"{folder} has no {' or '.join(CHECKPOINTS)}. Give a folder in open_clip's or timm's layout.")
    found = _hash_folder(folder)
    if revision not in (None, found):
        raise FewpixError(f"The encoder in {folder} has changed since this classifier was fitted. Fit it again.")
    return Weights(str(folder), found, folder)


def local_folder(name: str) -> Path:
    return Path(name.removeprefix("local-dir:")).expanduser().absolute()


def _layout_on_hub(repository: str, revision: str | None) -> str:
    """open_clip's, if the repository has it, whatever timm may have left on disk. The Hub is asked once."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    if isinstance(try_to_load_from_cache(repository, OPEN_CLIP_CONFIG, revision=revision), str):
        return OPEN_CLIP_CONFIG
    note = cache_folder() / "encoders" / "timm-only" / hashlib.sha256(ascii(repository).encode()).hexdigest()
    if not note.exists():
        folder = Path(str(snapshot_download(repository, revision=revision, allow_patterns=list(CHECKPOINTS))))
        if (folder / OPEN_CLIP_CONFIG).is_file():
            return OPEN_CLIP_CONFIG
        with contextlib.suppress(OSError, FewpixError):
            write_text(note, "")
    return TIMM_CONFIG


def _downloaded_by_commit(repository: str) -> str | None:
    """A saved classifier fetches its model by commit, which leaves no note of the main branch to look up offline."""
    from huggingface_hub.constants import HF_HUB_CACHE
    from huggingface_hub.file_download import repo_folder_name

    folder = Path(HF_HUB_CACHE, repo_folder_name(repo_id=repository, repo_type="model"))
    if (folder / "refs" / "main").exists():
        return None
    whole = [each for each in folder.glob("snapshots/*") if Weights(repository, "", each).is_complete]
    return max(whole, key=os.path.getmtime).name if whole else None


@cache
def _from_hub(repository: str, revision: str | None, config: str | None) -> Path:
    """The copy on disk if it is complete, so that nothing goes out once a model is downloaded."""
    from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache
    from huggingface_hub.errors import GatedRepoError

    try:
        revision = revision or _downloaded_by_commit(repository)
        config = config or _layout_on_hub(repository, revision)
        known = try_to_load_from_cache(repository, config, revision=revision)
        file = known if isinstance(known, str) else hf_hub_download(repository, config, revision=revision)
        weights = Weights(repository, "", Path(file).parent)
        if weights.is_complete:
            return weights.folder
        if not native.knows_design(weights):
            weights.require_torch()
        log.info("Downloading %s from the Hugging Face Hub. This happens once.", repository)
        for checkpoint in CHECKPOINTS[config]:
            snapshot_download(repository, revision=weights.folder.name, allow_patterns=[checkpoint, *TOKENIZER_FILES])
            if weights.is_complete:
                return weights.folder
    except FewpixError:
        raise
    except GatedRepoError as error:
        raise FewpixError(
            f"{repository} is a gated model. Ask for access on its page on the Hugging Face Hub, "
            "then log in with: hf auth login"
        ) from error
    except Exception as error:  # the Hub client passes on its HTTP library's errors too
        raise FewpixError(
            f"Cannot download the encoder {repository}: {str(error).strip().splitlines()[0]} "
            "Check the name and the connection, then run this again, or give a local model folder."
        ) from error
    raise FewpixError(f"{repository} lacks the files of an open_clip or timm model, or is out of reach.")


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
