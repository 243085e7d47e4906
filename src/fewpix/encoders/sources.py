"""Finding an encoder's files, in a folder or on the Hugging Face Hub."""

import hashlib
import logging
import os
from functools import cache
from pathlib import Path

from fewpix.encoders.table import ENCODERS
from fewpix.encoders.weights import CHECKPOINTS, TOKENIZER_FILES, Weights
from fewpix.errors import FewpixError
from fewpix.files import cache_folder, write_text

log = logging.getLogger(__name__)


def find_weights(name: str, revision: str | None = None) -> Weights:
    """`name` is from the table, or `hf-hub:owner/name`, or a folder."""
    if entry := ENCODERS.get(name):
        folder = _from_hub(entry.repository, revision)
        return Weights(name, folder.name, folder, entry.size)
    if name.startswith("hf-hub:"):
        folder = _from_hub(name.removeprefix("hf-hub:"), revision)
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


@cache
def _from_hub(repository: str, revision: str | None) -> Path:
    """The copy on disk if it is complete, so that nothing goes out once a model is downloaded."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        for config in CHECKPOINTS:
            known = try_to_load_from_cache(repository, config, revision=revision)
            if isinstance(known, str) and Weights(repository, "", Path(known).parent).is_complete:
                return Path(known).parent
        log.info("Downloading %s from the Hugging Face Hub. This happens once.", repository)
        folder = Path(str(snapshot_download(repository, revision=revision, allow_patterns=list(CHECKPOINTS))))
        # A repository may hold the same weights in both layouts. Only the first that it has is fetched.
        if config := next((name for name in CHECKPOINTS if (folder / name).is_file()), ""):
            for checkpoint in CHECKPOINTS[config]:
                snapshot_download(repository, revision=revision, allow_patterns=[checkpoint, *TOKENIZER_FILES])
                if Weights(repository, "", folder).is_complete:
                    return folder
    except FewpixError:
        raise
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
