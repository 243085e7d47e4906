"""Progress bars on standard error. The library stays silent until a caller turns them on."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_shown = ContextVar("shown", default=False)
_QUIET_SECONDS = 0.5  # quicker steps get no bar


@contextmanager
def shown(show: bool = True) -> Iterator[None]:
    token = _shown.set(show)
    try:
        yield
    finally:
        _shown.reset(token)


def track(items: Iterable[T], title: str, total: int | Callable[[], int]) -> Iterator[T]:
    """Pass `items` through, with their rate and the time left. `total` is only worked out if a bar appears."""
    source = iter(items)
    started, done = time.monotonic(), 0
    for item in source:
        yield item
        done += 1
        if _shown.get() and time.monotonic() - started > _QUIET_SECONDS:
            break
    else:
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[rate]:.1f}/s"),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, refresh_per_second=2) as bars:
        bar = bars.add_task(title, total=total() if callable(total) else total, completed=done, rate=0.0)
        for item in source:
            yield item
            done += 1
            bars.update(bar, completed=done, rate=done / (time.monotonic() - started))
