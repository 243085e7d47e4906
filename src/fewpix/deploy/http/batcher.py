"""Letting concurrent requests share the encoder's batches."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace

from fewpix.classifier.classifier import Classifier
from fewpix.classifier.rows import Detail, Row
from fewpix.images.photo import Photo

_MOST_PHOTOS = 64
_THREADS = 3  # the others keep the encoder busy while one's batch ends

_Job = tuple[list[Photo], Detail, "Future[list[Row]]"]


class Batcher:
    """A batch is whatever is waiting when a thread comes free, so a lone request never waits for company."""

    def __init__(self, classifier: Callable[[], Classifier]) -> None:
        self._classifier = classifier
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        for _ in range(_THREADS):
            threading.Thread(target=self._serve, daemon=True).start()

    def submit(self, photos: list[Photo], detail: Detail) -> "Future[list[Row]]":
        answer: Future[list[Row]] = Future()
        self._jobs.put((photos, detail, answer))
        return answer

    def _serve(self) -> None:
        while True:
            jobs = [self._jobs.get()]
            try:
                while sum(len(photos) for photos, _, _ in jobs) < _MOST_PHOTOS:
                    jobs.append(self._jobs.get_nowait())
            except queue.Empty:
                pass
            self._answer([job for job in jobs if job[2].set_running_or_notify_cancel()])

    def _answer(self, jobs: list[_Job]) -> None:
        try:
            photos = [photo for some, _, _ in jobs for photo in some]
            top = max((detail.top for _, detail, _ in jobs), default=1)
            probabilities = any(detail.probabilities for _, detail, _ in jobs)
            rows = iter(list(self._classifier().predict(photos, top=top, probabilities=probabilities)))
        except Exception as error:  # each waiting request reports it
            for _, _, answer in jobs:
                answer.set_exception(error)
            return
        for some, detail, answer in jobs:
            answer.set_result([_reduced(next(rows), detail) for _ in some])


def _reduced(row: Row, detail: Detail) -> Row:
    probabilities = row.probabilities if detail.probabilities else None
    return replace(row, runners_up=row.runners_up[: detail.top - 1], probabilities=probabilities)
