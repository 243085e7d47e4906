"""The cached folder that holds an encoder in OpenVINO's format: made once, checked on use, mended when damaged."""

import atexit
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import zlib
from functools import partial
from pathlib import Path
from typing import Any

from fewpix.encoders.weights import Weights
from fewpix.errors import FewpixError
from fewpix.files import cache_folder

log = logging.getLogger(__name__)

_VERSION = 1  # of what `convert` writes


class Converted:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._folder = cache_folder() / "encoders" / f"{weights.revision}-v{_VERSION}"
        self._lock = threading.RLock()
        self._facts: dict[str, Any] | None = None

    @property
    def facts(self) -> dict[str, Any]:
        with self._lock:
            self._facts = self._facts or self._read_facts() or self._make("encoder.json")
            return self._facts

    def model(self, name: str) -> Path:
        """The path of one model. Damaged weights would give wrong features without any error, so it is checked."""
        if not self._is_sound(self.facts, name):
            with self._lock:
                self._facts = self._make(name)
        return self._folder / f"{name}.xml"

    def _read_facts(self) -> dict[str, Any] | None:
        try:
            facts: dict[str, Any] = json.loads((self._folder / "encoder.json").read_bytes())
        except (OSError, ValueError):
            return None
        return facts if isinstance(facts, dict) and "checksums" in facts else None

    def _is_sound(self, facts: dict[str, Any], name: str) -> bool:
        files = {file: checksum for file, checksum in facts["checksums"].items() if Path(file).stem == name}
        return all(_checksum(self._folder / file) == checksum for file, checksum in files.items())

    def _make(self, wanted: str) -> dict[str, Any]:
        from filelock import FileLock

        try:
            self._folder.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._folder.with_suffix(".lock"))
            lock.acquire()
        except OSError as error:
            log.warning("Cannot write in %s (%s). Set FEWPIX_CACHE to start faster.", cache_folder(), error.strerror)
            self._folder = Path(tempfile.mkdtemp(prefix="fewpix-"))
            atexit.register(shutil.rmtree, self._folder, ignore_errors=True)
            return self._convert()
        try:
            facts = self._read_facts()  # another process may have made it meanwhile
            return facts if facts and self._is_sound(facts, wanted) else self._convert()
        finally:
            lock.release()

    def _convert(self) -> dict[str, Any]:
        log.info("Preparing %s for this CPU. This happens once.", self._weights.name)
        for leftover in self._folder.parent.glob(f"{self._folder.name}.part*"):
            shutil.rmtree(leftover, ignore_errors=True)
        scratch = Path(tempfile.mkdtemp(prefix=f"{self._folder.name}.part", dir=self._folder.parent))
        command = [sys.executable, "-P", "-m", "fewpix.encoders.convert", str(self._weights.folder), str(scratch)]
        search_path = os.pathsep.join(filter(None, sys.path))
        done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONPATH": search_path}, check=False)
        if done.returncode:
            shutil.rmtree(scratch, ignore_errors=True)
            reason = (done.stderr.decode(errors="replace").strip().splitlines() or ["it was killed"])[-1]
            raise FewpixError(
                f"Cannot prepare the encoder: {reason} It needs about 4 GB of memory and 1 GB in {cache_folder()}."
            )
        scratch.chmod(0o755)
        shutil.rmtree(self._folder, ignore_errors=True)
        scratch.rename(self._folder)
        facts = self._read_facts()
        assert facts is not None
        return facts


def _checksum(path: Path) -> int | None:
    checksum = 0
    try:
        with path.open("rb") as file:
            for block in iter(partial(file.read, 2**20), b""):
                checksum = zlib.crc32(block, checksum)
    except OSError:
        return None
    return checksum
