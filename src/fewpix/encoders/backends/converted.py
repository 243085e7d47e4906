"""The cached folder that holds one tower in OpenVINO's format: made once, checked on use, mended when damaged."""

import atexit
import json
import logging
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import zlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from fewpix.encoders.architectures import native
from fewpix.encoders.weights import Weights
from fewpix.errors import FewpixError
from fewpix.files import cache_folder

log = logging.getLogger(__name__)

FACTS = "encoder.json"
_VERSION = 3  # of what `convert` writes


@dataclass(frozen=True)
class Tower:
    weights: Weights
    text: bool = False
    weight_bits: int | None = None  # of an image tower that is quantised

    @property
    def name(self) -> str:
        if self.text:
            return "text"
        return f"{self.weights.resize.width}px" + (f"-int{self.weight_bits}" if self.weight_bits else "")


class Converted:
    def __init__(self, tower: Tower) -> None:
        self._tower, self._weights = tower, tower.weights
        self._folder = cache_folder() / "encoders" / f"{tower.weights.revision}-{tower.name}-v{_VERSION}"
        self._lock = threading.RLock()
        self._facts: dict[str, Any] | None = None

    @property
    def facts(self) -> dict[str, Any]:
        with self._lock:
            self._facts = self._facts or self._read_facts() or self._make(FACTS)
            return self._facts

    def stage(self, number: int) -> Path:
        """The path of one model. Damaged weights would give wrong features without any error, so it is checked."""
        name = f"stage{number}"
        if not self._is_sound(self.facts, name):
            with self._lock:
                self._facts = self._make(name)
        return self._folder / f"{name}.xml"

    def _read_facts(self) -> dict[str, Any] | None:
        try:
            facts: dict[str, Any] = json.loads((self._folder / FACTS).read_bytes())
        except (OSError, ValueError):
            return None
        return facts if isinstance(facts, dict) and "checksums" in facts else None

    def _is_sound(self, facts: dict[str, Any], name: str) -> bool:
        files = {file: expected for file, expected in facts["checksums"].items() if Path(file).stem == name}
        return all(checksum(self._folder / file) == expected for file, expected in files.items())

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
        if not native.supports(self._weights):
            self._weights.require_torch("onnxscript")
        log.info("Preparing %s (%s) for this CPU. This happens once.", self._weights.name, self._tower.name)
        for leftover in self._folder.parent.glob(f"{self._folder.name}.part*"):
            shutil.rmtree(leftover, ignore_errors=True)
        scratch = Path(tempfile.mkdtemp(prefix=f"{self._folder.name}.part", dir=self._folder.parent))
        command = [sys.executable, "-P", "-m", "fewpix.encoders.backends.convert"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        job = pickle.dumps((self._tower, scratch))
        done = subprocess.run(command, input=job, capture_output=True, env=environment, check=False)
        if done.returncode:
            shutil.rmtree(scratch, ignore_errors=True)
            reason = (done.stderr.decode(errors="replace").strip().splitlines() or ["it was killed."])[-1]
            raise FewpixError(
                f"Cannot prepare the encoder: {reason} Check the memory and the space in {cache_folder()}."
            )
        scratch.chmod(0o755)
        shutil.rmtree(self._folder, ignore_errors=True)
        scratch.rename(self._folder)
        facts = self._read_facts()
        assert facts is not None
        return facts


def checksum(path: Path) -> int | None:
    total = 0
    try:
        with path.open("rb") as file:
            for block in iter(partial(file.read, 2**20), b""):
                total = zlib.crc32(block, total)
    except OSError:
        return None
    return total
