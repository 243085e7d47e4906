"""The tables of a project's file, and the migration of earlier formats. docs/formats.md describes them."""

import hashlib
import json
import os
import sqlite3
from pathlib import Path

FORMAT = 2
_TABLES = (
    "changes (id INTEGER PRIMARY KEY, change TEXT, undone INTEGER DEFAULT 0)",
    "pictures (picture TEXT PRIMARY KEY, key BLOB, path BLOB)",
    "copies (picture TEXT PRIMARY KEY, reduced INTEGER, content BLOB)",
    "folders (path BLOB PRIMARY KEY, opened REAL)",
    "facts (name TEXT PRIMARY KEY, value TEXT)",
)


def migrate(database: sqlite3.Connection, version: int, folder: Path) -> None:
    """Within the caller's transaction. A new file has the version 0."""
    if version == FORMAT:
        return
    earlier = database.execute("SELECT change FROM changes ORDER BY id").fetchall() if version else []
    database.execute("DROP TABLE IF EXISTS changes")
    for table in _TABLES:
        database.execute(f"CREATE TABLE {table}")
    for number, (text,) in enumerate(earlier):
        _add_from_format_1(database, json.loads(text), number, folder)
    database.execute(f"PRAGMA user_version = {FORMAT}")


def _add_from_format_1(database: sqlite3.Connection, change: dict, number: int, folder: Path) -> None:
    """Its labels went by path. Each path gets a stand-in for its picture, until its file can be read."""
    if change["do"] == "open":
        database.execute("INSERT OR REPLACE INTO folders VALUES (?, ?)", [os.fsencode(change["folder"]), number])
        return
    pictures = []
    for path in change.get("paths", ()):  # an upload's is relative to the project
        pictures.append("path" + hashlib.sha256(os.fsencode(folder / path)).hexdigest()[:16])
        database.execute("INSERT OR IGNORE INTO pictures VALUES (?, NULL, ?)", [pictures[-1], os.fsencode(path)])
    if change["do"] == "unlabel":
        change = {"do": "unlabel", "pictures": pictures}
    elif change["do"] == "label":
        labels = {picture: [change["name"]] for picture in pictures}
        change = {"do": "label", "labels": labels} if pictures else {"do": "class", "name": change["name"]}
    database.execute("INSERT INTO changes (change) VALUES (?)", [json.dumps(change)])
