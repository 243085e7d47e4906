"""The part that `label` and `predict` share: from checked options to written rows and a summary."""

import io
import logging
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fewpix.classifier.classifier import Classifier
from fewpix.classifier.rows import Detail, Row
from fewpix.cli.options import LOCAL_RAY, names
from fewpix.cli.show import command_line, plain, show_unreadable
from fewpix.datasets import BOX_THRESHOLD
from fewpix.deploy.cluster import predict_on_ray, remote
from fewpix.errors import FewpixError, counted, require
from fewpix.files import check_writable
from fewpix.images.find import Finder
from fewpix.images.photo import Photo, check_mostly_readable, vanished
from fewpix.output import sorting
from fewpix.output.heatmaps import write_heatmaps
from fewpix.output.rows import Columns, check_format, write_csv, write_rows
from fewpix.progress import shown, track
from fewpix.saving import Kind, check_destination

if TYPE_CHECKING:
    from fewpix.datasets.boxes import Detections

log = logging.getLogger(__name__)

_LISTED = 5


@dataclass
class Labelling:
    sources: list[str]
    output: str | None = None
    top: int = 1
    nearest: int = 0
    probabilities: bool = False
    sort_into: str | None = None
    link: bool = False
    heatmaps: str | None = None
    boxes: str | None = None
    box_threshold: float = BOX_THRESHOLD
    box_categories: str | None = None
    ray: str | None = None
    workers: int | None = None

    @classmethod
    def from_options(cls, given: dict[str, Any]) -> "Labelling":
        """The options of `label` and `predict` have the names of these fields."""
        return cls(list(given["photos"]), **{each.name: given[each.name] for each in fields(cls)[1:]})

    def __post_init__(self) -> None:
        """Refuse what would fail later, before any work is done."""
        self._started = time.monotonic()  # before `label`'s fit, which encodes most of a small folder
        local = [source for source in self.sources if not remote.is_address(source)]
        if missing := [source for source in local if not os.path.lexists(source)]:
            raise FewpixError(f"{missing[0]} does not exist. Give a photo or a folder of photos.")
        self._folders = [source for source in local if os.path.isdir(source)]
        self._finder = Finder(local, folders=self._folders)
        self._detections: Detections | None = None
        self._writes_detections = bool(self.boxes and (self.output or "").lower().endswith(".json"))
        if self.output:
            self._check_output(self.output)
        if (self.sort_into or self.heatmaps or self.boxes) and len(local) < len(self.sources):
            raise FewpixError("--sort-into, --heatmaps and --boxes need local photos. Mount or download them first.")
        for folder in filter(None, (self.sort_into, self.heatmaps)):
            sorting.check_apart(folder, local)
        if self.heatmaps:
            check_writable(Path(self.heatmaps, "a heat map"))
        if self.ray:
            require("ray", "ray")
        self._sorter = sorting.Sorter(self.sort_into, self.link) if self.sort_into else None
        if self.boxes:
            self._detections = self._read_detections(self.boxes)
        elif next(iter(self.photos()), None) is None:
            raise FewpixError(f"No photos in {', '.join(self.sources[:3])}.{self._left_out()} Check the path.")

    def _check_output(self, output: str) -> None:
        if remote.is_address(output):
            check_format(remote.file_name(output))
            remote.check_destination(output)
            return
        if not self._writes_detections:
            check_format(output)
        check_destination(output, Kind.DETECTIONS if self._writes_detections else Kind.ROWS)

    def _read_detections(self, path: str) -> "Detections":
        from fewpix.datasets.boxes import read_boxes

        detections = read_boxes(path, self.box_threshold, names(self.box_categories or ""), self._writes_detections)
        if self._writes_detections and detections.document is None:
            raise FewpixError("Only a MegaDetector file can be written back. End the output's name with .csv.")
        if not detections.found:
            raise FewpixError(f"{path} lists no photos. Give the detector's output for these photos.")
        detections = detections.under(self.sources)
        missing = [(each.photo.path, "no such file") for each in detections.found if not each.photo.was_there]
        if self.output and os.path.isfile(self.output):
            check_mostly_readable(missing, len(detections.found), f"rows that would replace {self.output}")
        return detections

    def photos(self) -> Iterable[Photo]:
        return self._detections.crops if self._detections else remote.find(self.sources, self._finder)

    def run(self, classifier: Classifier) -> None:
        for folder in filter(None, (self.sort_into, self.heatmaps)):
            sorting.check_holds_no_examples(folder, classifier)
        detail = Detail(self.top, self.nearest, self.probabilities)
        if self.ray:
            address = None if self.ray == LOCAL_RAY else self.ray
            rows = predict_on_ray(classifier, self.photos(), detail, address=address, workers=self.workers)
        else:
            rows = classifier.predict(self.photos(), **vars(detail))
        if self._detections:
            from fewpix.output.megadetector import with_detector_rows

            rows = with_detector_rows(rows, self._detections)
        if self._sorter:
            rows = self._sorter.sort(rows)
        if self.heatmaps:
            rows = write_heatmaps(rows, classifier, self.heatmaps)
        total = len(self._detections.found) if self._detections else self._finder.count
        with shown(self.output is not None or not sys.stdout.isatty()):  # a bar would garble rows on the same screen
            self._write(self._summarised(track(rows, "Labelling", total)), classifier)
        if self.output and not self._writes_detections and not remote.is_address(self.output):
            audit = command_line("audit", self.output, "-o", "audit.csv")
            log.info("For the real accuracy and counts, check a sample: %s", audit)
        if self._sorter and self._sorter.failures:
            show_unreadable(self._sorter.failures, title="Could not sort:")
            raise FewpixError("Every photo has its row, but those above are not in their folders. Run this again.")

    def _write(self, rows: Iterator[Row], classifier: Classifier) -> None:
        classes = tuple(classifier.classes) if self.probabilities else ()
        columns = Columns(min(self.top, len(classifier.classes)), self.nearest, bool(self.boxes), classes)
        if self.output is None:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", newline="")
            write_csv(rows, columns, sys.stdout)
        elif self._detections and self._writes_detections:
            from fewpix.output.megadetector import write_megadetector

            write_megadetector(rows, self._detections, classifier.classes, self.output)
        elif remote.is_address(self.output):
            with tempfile.TemporaryDirectory() as folder:
                write_rows(rows, columns, file := Path(folder, remote.file_name(self.output)))
                remote.upload(file, self.output)
        else:
            write_rows(rows, columns, self.output)

    def _summarised(self, rows: Iterable[Row]) -> Iterator[Row]:
        """With nothing readable this raises before the output is in place, so that an earlier one survives."""
        labels: Counter[str] = Counter()
        failures: list[tuple[str, str]] = []
        labelled, unknown, failed = 0, 0, 0
        for row in rows:
            if row.label is not None:
                labels.update([] if row.unknown else [row.label] if row.tags is None else list(row.tags))
                labelled += 1
                unknown += bool(row.unknown)
            elif (failed := failed + 1) <= _LISTED:
                failures.append((row.path, row.error or ""))
            yield row
        if gone := [folder for folder in self._folders if not os.path.isdir(folder)]:
            raise vanished(gone[0])
        show_unreadable(failures, failed)
        if failed and not labelled:
            raise FewpixError("No photo was readable. Check the files named above.")
        counts = [f"{plain(name)} {count:,}" for name, count in labels.most_common(10)]
        if len(labels) > len(counts):
            counts.append("…")
        log.info(
            "Labelled %s in %.1f s: %s. Unknown: %s. Unreadable: %s.%s",
            *(counted(labelled, "row" if self.boxes else "photo"), time.monotonic() - self._started),
            *(", ".join(counts) or "none", f"{unknown:,}", f"{failed:,}", self._left_out()),
        )

    def _left_out(self) -> str:
        if self._detections:
            listed = {os.path.realpath(each.photo.path) for each in self._detections.found}
            omitted = sum(os.path.realpath(photo.path) not in listed for photo in self._finder)
            return f" Left out, as not in {self.boxes}: {counted(omitted, 'photo')}." if omitted else ""
        return f" Left out: {self._finder.left_out_in_words}." if self._finder.left_out else ""
