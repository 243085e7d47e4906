"""What runs on Ray's actors."""

import os
import pickle
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import ray

from fewpix.classifier.classifier import Classifier, load
from fewpix.classifier.rows import Detail, Row
from fewpix.deploy.cluster import shards
from fewpix.errors import FewpixError
from fewpix.files import printable
from fewpix.images.photo import Photo

_ATTEMPTS = 2


class Ledger:
    """Counts attempts. Ray retries a dead actor's work without limit, so one fatal file would never let a job end."""

    def __init__(self) -> None:
        self._attempts: Counter[str] = Counter()

    def start(self, name: str) -> int:
        self._attempts[name] += 1
        return self._attempts[name]

    def finish(self, name: str) -> None:
        del self._attempts[name]


class Worker:
    def __init__(self, content: Any, ledger: Any, detail: Detail) -> None:
        if home := os.environ.get("FEWPIX_HOME"):
            os.environ.update(HOME=home, USERPROFILE=home)
        os.environ["FEWPIX_THREADS"] = str(max(int(ray.get_runtime_context().get_assigned_resources()["CPU"]), 1))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "classifier").write_bytes(content if isinstance(content, bytes) else ray.get(content))
            self._classifier: Classifier = load(Path(folder, "classifier"))
        self._ledger, self._options = ledger, vars(detail)

    def __call__(self, batch: dict[str, Any]) -> dict[str, list[str]]:
        names = [str(name) for name in batch["name"]]
        try:
            done = [self._label(name, pickle.loads(some)) for name, some in zip(names, batch["photos"], strict=True)]
        except FewpixError as error:  # for the driver to raise, as it is
            return {"name": names, "rows": [""] * len(names), "error": [printable(str(error))] * len(names)}
        return {"name": names, "rows": [shards.text(rows) for rows in done], "error": [""] * len(names)}

    def _label(self, name: str, photos: list[Photo]) -> list[Row]:
        """Work that has killed two workers is halved, until the photo at fault stands alone."""
        if ray.get(self._ledger.start.remote(name)) <= _ATTEMPTS:
            rows = list(self._classifier.predict(photos, **self._options))
            self._ledger.finish.remote(name)
            return rows
        if len(photos) == 1:
            return [Row(photos[0].path, error="reading it crashed the worker")]
        half = len(photos) // 2
        return self._label(name + "<", photos[:half]) + self._label(name + ">", photos[half:])
