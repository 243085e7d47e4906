"""A project's file: the changes that a person made, the pictures that they labelled, and their folders."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewpix.errors import FewpixError
from fewpix.page.project_format import FORMAT, migrate
from fewpix.page.taught import Change, Taught


@dataclass(frozen=True)
class Sighting:
    """Where a picture was when it was labelled."""

    key: bytes | None  # `None` for a label from format 1 whose file has not been read yet
    path: str


class Project:
    """`start` is what the command line implies. It is not stored, and cannot be undone.

    `taught` is replaced, never changed, so any thread may hold it. Several servers may share one project.
    """

    def __init__(self, folder: Path, start: Taught | None = None) -> None:
        self.folder, self.start = folder.absolute(), start or Taught()
        self.taught = self.start
        self.done: list[Change] = []
        self.undone: list[Change] = []  # the next to redo comes first
        self._lock, self._file = threading.RLock(), self.folder / "project.sqlite"
        self._connection: sqlite3.Connection | None = None
        self._seen_version: int | None = None
        self._first_facts: dict[str, str] = {}
        self.sync()

    def sync(self) -> None:
        """Take up what other servers have stored."""
        if self._connection or self._file.exists():
            with self._using():
                pass

    def record(self, change: Change, sightings: Mapping[str, Sighting] | None = None) -> None:
        """The change is on disk before it takes effect."""
        with self._lock:
            with self._using(write=True) as database:
                database.execute("DELETE FROM changes WHERE undone")
                database.execute("INSERT INTO changes (change) VALUES (?)", [json.dumps(change)])
                for picture, sighting in (sightings or {}).items():
                    _note(database, picture, sighting)
            taught = self.taught.copy()
            taught.apply(change)
            self.done, self.undone, self.taught = [*self.done, change], [], taught

    def undo(self) -> Change | None:
        return self._flip("SELECT max(id) FROM changes WHERE NOT undone")

    def redo(self) -> Change | None:
        return self._flip("SELECT min(id) FROM changes WHERE undone")

    def _flip(self, which: str) -> Change | None:
        with self._using(write=True) as database:
            found = database.execute(f"SELECT id, change FROM changes WHERE id = ({which})").fetchone()
            database.execute("UPDATE changes SET undone = NOT undone WHERE id = ?", [found and found[0]])
            self._load(database)
        return found and json.loads(found[1])

    def sighting(self, picture: str) -> Sighting | None:
        found = self._select("SELECT key, path FROM pictures WHERE picture = ?", picture)
        return Sighting(found[0][0], os.fsdecode(found[0][1])) if found else None

    def without_copies(self) -> dict[str, Sighting]:
        found = self._select(
            "SELECT picture, key, path FROM pictures WHERE picture NOT IN (SELECT picture FROM copies)"
        )
        return {picture: Sighting(key, os.fsdecode(path)) for picture, key, path in found}

    def identify(self, stand_in: str, picture: str, sighting: Sighting) -> None:
        """Tie a label from format 1 to the picture that its path holds."""
        with self._using(write=True) as database:
            database.execute("UPDATE changes SET change = replace(change, ?, ?)", [stand_in, picture])
            database.execute("DELETE FROM pictures WHERE picture = ?", [stand_in])
            _note(database, picture, sighting)
            self._load(database)

    def keep(self, picture: str, sighting: Sighting, content: bytes, reduced: bool) -> None:
        with self._using(write=True) as database:
            _note(database, picture, sighting)
            database.execute("INSERT OR REPLACE INTO copies VALUES (?, ?, ?)", [picture, reduced, content])

    def copy_is_reduced(self, picture: str) -> bool | None:
        """`None` if there is no copy."""
        found = self._select("SELECT reduced FROM copies WHERE picture = ?", picture)
        return bool(found[0][0]) if found else None

    def copy(self, picture: str) -> bytes:
        return bytes(self._select("SELECT content FROM copies WHERE picture = ?", picture)[0][0])

    @property
    def folders(self) -> list[str]:
        """The latest to be opened comes first."""
        return [os.fsdecode(path) for (path,) in self._select("SELECT path FROM folders ORDER BY opened DESC")]

    def note_folder(self, path: str) -> None:
        with self._using(write=True) as database:
            database.execute("INSERT OR REPLACE INTO folders VALUES (?, ?)", [os.fsencode(path), time.time()])

    def forget_folder(self, path: str) -> None:
        with self._using(write=True) as database:
            database.execute("DELETE FROM folders WHERE path = ?", [os.fsencode(path)])

    def claim(self, classifier: str) -> bool:
        """Whether it belongs to the classifier with this hash. One that belongs to none does from now on."""
        self._first_facts["classifier"] = classifier
        if self._connection:
            with self._using(write=True):
                pass
        return self._select("SELECT value FROM facts WHERE name = 'classifier'") in ([], [(classifier,)])

    def _select(self, query: str, *values: object) -> list[Any]:
        if not self._connection:
            return []
        with self._using() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _using(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction, on the latest state. Nothing is made on disk before the first that writes."""
        with self._lock:
            try:
                database = self._connection = self._connection or self._connect()
                with database:
                    database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    if write:
                        database.executemany("INSERT OR IGNORE INTO facts VALUES (?, ?)", self._first_facts.items())
                    if (version := database.execute("PRAGMA data_version").fetchone()[0]) != self._seen_version:
                        self._load(database)
                        self._seen_version = version
                    yield database
            except sqlite3.Error as error:
                self._seen_version = None
                raise FewpixError(
                    f"Cannot use {self._file}: {error}. Free some space, or give another --project."
                ) from None

    def _connect(self) -> sqlite3.Connection:
        self.folder.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(self._file, timeout=30, check_same_thread=False, isolation_level=None)
        with database:
            database.execute("BEGIN IMMEDIATE")
            if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise FewpixError(f"{self.folder} is in format {version}, from a newer fewpix. Upgrade fewpix.")
            migrate(database, version, self.folder)
        return database

    def _load(self, database: sqlite3.Connection) -> None:
        rows = database.execute("SELECT change, undone FROM changes ORDER BY id").fetchall()
        done = [json.loads(text) for text, undone in rows if not undone]
        self.undone = [json.loads(text) for text, undone in rows if undone]
        if done != self.done:
            taught = self.start.copy()
            for change in done:
                taught.apply(change)
            self.done, self.taught = done, taught


def _note(database: sqlite3.Connection, picture: str, sighting: Sighting) -> None:
    database.execute(
        "INSERT OR REPLACE INTO pictures VALUES (?, ?, ?)", [picture, sighting.key, os.fsencode(sighting.path)]
    )
