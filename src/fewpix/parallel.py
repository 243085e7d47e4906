"""Bounded, ordered work on threads. Pillow, hashlib, SQLite and OpenVINO all release the interpreter lock."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import TypeVar

from fewpix.errors import FewpixError

A = TypeVar("A")
B = TypeVar("B")


@cache
def cores() -> int:
    """The cores that this process may use, given its affinity, its container's quota and `FEWPIX_THREADS`."""
    if chosen := os.environ.get("FEWPIX_THREADS"):
        if not chosen.isdecimal() or int(chosen) < 1:
            raise FewpixError(f"FEWPIX_THREADS is {chosen!r}. Set it to a whole number above 0.")
        return int(chosen)
    import joblib

    return int(joblib.cpu_count())


def batched(items: Iterable[A], size: int) -> Iterator[list[A]]:
    source = iter(items)
    while batch := list(islice(source, size)):
        yield batch


def thread_map(function: Callable[[A], B], items: Iterable[A], workers: int, ahead: int) -> Iterator[B]:
    """`map` on threads, holding at most `ahead` results, so that memory does not grow with the input."""
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[B]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def parallel_map(function: Callable[[A], B], items: Sequence[A]) -> list[B]:
    """For one batch. A batch of one, as on a CPU, stays on its caller's thread."""
    return list(thread_map(function, items, cores(), len(items)) if len(items) > 1 else map(function, items))


class Budget:
    """Bytes that threads share. A claim on more than all of them is granted when no other is held."""

    def __init__(self, total: int) -> None:
        self._total, self._used = total, 0
        self._changed, self._queue = threading.Condition(), threading.Lock()

    @contextmanager
    def share(self) -> Iterator["Share"]:
        share = Share(self)
        try:
            yield share
        finally:
            self.give_back(share.size)

    def take(self, size: int) -> None:
        with self._queue, self._changed:  # one waits at a time, so that small claims cannot starve a large one
            self._changed.wait_for(lambda: not self._used or self._used + size <= self._total)
            self._used += size

    def give_back(self, size: int) -> None:
        with self._changed:
            self._used -= size
            self._changed.notify_all()


class Share:
    def __init__(self, budget: Budget) -> None:
        self._budget, self.size = budget, 0

    def grow(self, more: int) -> None:
        """What it holds is given back while it waits, or two that grow would wait for each other."""
        held, self.size = self.size, 0
        self._budget.give_back(held)
        self._budget.take(held + more)
        self.size = held + more
