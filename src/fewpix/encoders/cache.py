"""The feature cache: one SQLite file, bounded in size. When it fails, work goes on without it."""

import logging
import os
import shutil
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from fewpix.arrays import Array
from fewpix.errors import FewpixError
from fewpix.files import cache_folder

log = logging.getLogger(__name__)
T = TypeVar("T")

DEFAULT_LIMIT_GB = 10.0
PARTS = ("features", "encoders")
_PAGE_BYTES = 4096


class Stored(NamedTuple):
    features: Array  # float16
    plan: bytes  # the early-exit plan for which a prefix was enough; empty for whole features


def size_limit() -> int:
    text = os.environ.get("FEWPIX_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    try:
        return max(int(float(text) * 1e9), 0)
    except (ValueError, OverflowError):
        raise FewpixError(f"FEWPIX_CACHE_GB is {text!r}. Set it to a number, such as 10.") from None


def sizes() -> dict[str, int]:
    return {part: sum(p.stat().st_size for p in (cache_folder() / part).rglob("*") if p.is_file()) for part in PARTS}


def clear(part: str) -> None:
    if (cache_folder() / part).exists():
        shutil.rmtree(cache_folder() / part)


class FeatureCache:
    """Each row carries a checksum, since SQLite does not notice damage inside a value. The oldest rows go first."""

    def __init__(self) -> None:
        self._path = cache_folder() / "features" / "features-v1.sqlite"
        self._limit = size_limit()
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._warned = self._restarted = False

    def get(self, keys: Sequence[bytes]) -> dict[bytes, Stored]:
        query = f"SELECT key, plan, checksum, features FROM features WHERE key IN ({','.join('?' * len(keys))})"
        rows = self._use(lambda connection: connection.execute(query, keys).fetchall()) or []
        return {
            key: Stored(np.frombuffer(blob, np.float16), plan)
            for key, plan, checksum, blob in rows
            if isinstance(blob, bytes) and isinstance(plan, bytes) and checksum == zlib.crc32(key + plan + blob)
        }

    def put(self, entries: dict[bytes, Stored]) -> None:
        blobs = [(key, entry.plan, entry.features.tobytes()) for key, entry in entries.items()]
        rows = [(key, plan, zlib.crc32(key + plan + blob), blob) for key, plan, blob in blobs]

        def write(connection: sqlite3.Connection) -> None:
            with connection:
                connection.executemany("INSERT OR REPLACE INTO features VALUES (?, ?, ?, ?)", rows)
                while _used_bytes(connection) > self._limit:
                    oldest = "DELETE FROM features WHERE rowid IN (SELECT rowid FROM features ORDER BY rowid LIMIT 16)"
                    if not connection.execute(oldest).rowcount:
                        break

        if rows and self._limit:
            self._use(write)

    def _use(self, action: Callable[[sqlite3.Connection], T]) -> T | None:
        with self._lock:
            try:
                self._connection = self._connection or _connect(self._path)
                return action(self._connection)
            except (sqlite3.Error, OSError) as error:
                self._recover(error)
                return None

    def _recover(self, error: Exception) -> None:
        damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        if damaged and not self._restarted:
            log.warning("The feature cache was damaged, so it starts afresh.")
            if self._connection:
                self._connection.close()
            self._connection, self._restarted = None, True
            shutil.rmtree(self._path.parent, ignore_errors=True)
        elif not self._warned:
            log.warning("Going on without the cache in %s: %s. FEWPIX_CACHE moves it.", self._path.parent, error)
            self._warned = True


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, timeout=30, check_same_thread=False)
    for attempt in range(50, -1, -1):  # SQLite does not wait for a second process that is also switching to WAL
        try:
            connection.executescript(
                f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS features (key BLOB UNIQUE, plan BLOB, checksum INTEGER, features BLOB)"
            )
            break
        except sqlite3.OperationalError as error:
            if not attempt or error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.02)
    return connection


def _used_bytes(connection: sqlite3.Connection) -> int:
    pages, free = (connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count"))
    return int(pages - free) * _PAGE_BYTES
