"""Letting concurrent requests share the encoder's batches."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future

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
            by_detail: dict[Detail, list[_Job]] = {}
            for job in jobs:
                if job[2].set_running_or_notify_cancel():
                    by_detail.setdefault(job[1], []).append(job)
            for detail, alike in by_detail.items():  # a detail that the classifier refuses fails no other request
                self._answer(alike, detail)

    def _answer(self, jobs: list[_Job], detail: Detail) -> None:
        try:
            photos = [photo for some, _, _ in jobs for photo in some]
            rows = iter(list(self._classifier().predict(photos, **vars(detail))))
        except Exception as error:  # each waiting request reports it
            for _, _, answer in jobs:
                answer.set_exception(error)
            return
        for some, _, answer in jobs:
            answer.set_result([next(rows) for _ in some])
