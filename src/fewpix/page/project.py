"""What a person has taught the page: a log of changes on disk, from which the classes and labels follow."""

import hashlib
import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from fewpix.datasets.classes import key, tidy
from fewpix.errors import FewpixError
from fewpix.files import write_bytes

FORMAT = 1
Change = dict[str, Any]


class Project:
    """`start` holds the changes that the command line implies. They are not stored, and cannot be undone."""

    def __init__(self, folder: Path, start: list[Change]) -> None:
        self.folder, self._start = folder, start
        self._changes: list[tuple[int, Change]] = []
        if self._file.exists():
            self._execute("SELECT 1")
        self._replay()

    @property
    def _file(self) -> Path:
        return self.folder / "project.sqlite"

    @property
    def undoable(self) -> bool:
        return any(change["do"] != "open" for _, change in self._changes)

    def record(self, change: Change) -> None:
        """The change is on disk before it takes effect."""
        self._execute("INSERT INTO changes (change) VALUES (?)", json.dumps(change))

    def undo(self) -> None:
        if numbers := [number for number, change in self._changes if change["do"] != "open"]:
            self._execute("DELETE FROM changes WHERE id = ?", numbers[-1])

    def store(self, content: bytes, name: str) -> str:
        """Keep an uploaded example. Its path is relative to the project, so that the folder can move."""
        plain = "".join(mark for mark in name[-60:] if mark.isalnum() or mark in "._-")
        path = f"examples/{hashlib.sha256(content).hexdigest()[:16]}-{plain}"
        write_bytes(self.folder / path, content)
        return path

    def _execute(self, statement: str, *values: object) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self._file, timeout=30)) as connection, connection:
                if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                    raise FewpixError(f"{self.folder} is in format {version}, from a newer fewpix. Upgrade fewpix.")
                if not version:
                    connection.execute("CREATE TABLE IF NOT EXISTS changes (id INTEGER PRIMARY KEY, change TEXT)")
                    connection.execute(f"PRAGMA user_version = {FORMAT}")
                connection.execute(statement, values)
                rows = connection.execute("SELECT id, change FROM changes ORDER BY id").fetchall()
        except sqlite3.Error as error:
            raise FewpixError(
                f"Cannot use {self._file}: {error}. Free some space, or give another --project."
            ) from None
        self._changes = [(number, json.loads(text)) for number, text in rows]
        self._replay()

    def _replay(self) -> None:
        names: dict[str, str] = {}
        labels: dict[str, str] = {}
        opened = None
        for change in [*self._start, *(change for _, change in self._changes)]:
            name = key(change.get("name") or "")
            paths = [str(self.folder.absolute() / path) for path in change.get("paths", ())]
            if change["do"] == "open":
                opened = change["folder"]
            elif change["do"] == "remove":
                names.pop(name, None)
                labels = {path: owner for path, owner in labels.items() if owner != name}
            elif change["do"] == "unlabel":
                labels = {path: owner for path, owner in labels.items() if path not in paths}
            else:  # "label", which with no paths only adds the class
                names.setdefault(name, tidy(change["name"]))
                labels |= dict.fromkeys(paths, name)
        self.classes, self.opened = list(names.values()), opened
        self.labels = {path: names[owner] for path, owner in labels.items()}
