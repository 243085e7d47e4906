"""The routes behind the page."""

import hashlib
import io
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Form, HTTPException, Query, Response, UploadFile

from fewpix.classifier.rows import Row
from fewpix.datasets.classes import MAX_CLASSES, key
from fewpix.errors import FewpixError
from fewpix.files import printable
from fewpix.images.decode import thumbnail
from fewpix.images.find import is_clutter
from fewpix.images.photo import Photo
from fewpix.output.rows import Columns, for_spreadsheets, write_csv
from fewpix.page.workbench import Workbench

Listing = Literal["review", "all", "class", "examples", "unknown", "unreadable"]
Name = Annotated[str, Body(embed=True, max_length=200)]
Ids = Annotated[list[str], Body(embed=True)]


class Page:
    """The browser never sends a path: it knows each photo and folder by an id that this class gave out."""

    def __init__(self, bench: Workbench, roots: list[Path], examples: set[str]) -> None:
        self._bench, self._roots, self._given_examples = bench, roots, examples
        self._paths: dict[str, str] = {}
        self._merged: tuple[object, object, list[Row]] = (None, None, [])
        self.router = APIRouter(prefix="/page", include_in_schema=False)
        for read in (self.state, self.photos, self.photo, self.picture, self.folders, self.csv, self.classifier):
            self.router.get(f"/{read.__name__}", response_model=None)(read)
        for write in (self.add, self.remove, self.label, self.unlabel, self.upload, self.undo, self.open):
            self.router.post(f"/{write.__name__}", response_model=None)(write)

    def allowed(self, path: str) -> bool:
        real = os.path.realpath(path) + os.sep
        roots = [*self._roots, self._bench.project.folder.resolve() / "examples"]
        return path in self._given_examples or any(real.startswith(os.path.join(root, "")) for root in roots)

    def _id(self, path: str) -> str:
        self._paths[name := hashlib.sha256(os.fsencode(path)).hexdigest()[:20]] = path
        return name

    def _path(self, name: str) -> str:
        if name not in self._paths or not self.allowed(self._paths[name]):
            raise HTTPException(404, "That is not in the folders that fewpix serve was given.")
        return self._paths[name]

    def _rows(self) -> list[Row]:
        """The folder's rows, with a person's label in place of the classifier's."""
        snapshot, labels = self._bench.snapshot, self._bench.project.labels
        if self._merged[0] is not snapshot or self._merged[1] is not labels:
            rows = snapshot.rows + [Row(photo.path) for photo in snapshot.folder.photos[len(snapshot.rows) :]]
            merged = [_taught(row.path, labels[row.path]) if row.path in labels else row for row in rows]
            self._merged = snapshot, labels, merged
        return self._merged[2]

    def _card(self, row: Row) -> dict[str, Any]:
        return {
            "id": self._id(row.path),
            "name": printable(os.path.basename(row.path)),
            "label": row.label,
            "confidence": row.confidence,
            "unknown": row.unknown,
            "error": row.error and printable(row.error),
            "taught": row.path in self._bench.project.labels,
        }

    def state(self) -> dict[str, Any]:
        bench = self._bench
        refitting, snapshot, rows, labels = bench.refitting, bench.snapshot, self._rows(), bench.project.labels
        counts, examples = Counter(row.label for row in rows), Counter(labels.values())
        folder, classifier = snapshot.folder, snapshot.classifier
        return {
            "classes": [{"name": n, "photos": counts[n], "examples": examples[n]} for n in bench.project.classes],
            "folder": folder.path and printable(folder.path),
            "total": len(folder.photos),
            "encoded": len(folder.encoded),
            "review": sum(row.label is not None and row.path not in labels for row in rows),
            "unknown": sum(bool(row.unknown) for row in rows),
            "unreadable": sum(row.error is not None for row in rows),
            "examples": len(labels),
            "ready": classifier is not None,
            "verdict": classifier and printable(classifier.report.verdict),
            "looks_at": classifier and printable(classifier.looks_at),
            "notice": snapshot.notice and printable(snapshot.notice),
            "undoable": bench.project.undoable,
            "refitting": refitting,
            "busy": refitting or len(snapshot.rows if classifier else folder.encoded) < len(folder.photos),
            "version": f"{snapshot.taught}-{len(snapshot.rows)}-{snapshot.sampled_all}-{id(folder)}-{id(labels)}",
        }

    def photos(
        self,
        listing: Listing,
        name: str = "",
        start: Annotated[int, Query(ge=0)] = 0,
        count: Annotated[int, Query(ge=1, le=500)] = 200,
        follow: str = "",
    ) -> dict[str, Any]:
        """A page of a listing: the one with the photo to `follow`, if it is still there, or else that at `start`."""
        rows, labels, followed = self._rows(), self._bench.project.labels, self._paths.get(follow)
        if listing == "examples":
            rows = [_taught(path, owner) for path, owner in labels.items()]
        rows = [row for row in rows if _belongs(row, listing, name, row.path in labels)]
        if listing == "review":
            rows.sort(key=lambda row: (not row.unknown, row.confidence))
        else:
            rows.sort(key=lambda row: (row.label is None, row.label or "", -(row.confidence or 0)))
        position = next((place for place, row in enumerate(rows) if row.path == followed), None)
        start = start if position is None else position // count * count
        cards = [self._card(row) for row in rows[start : start + count]]
        return {"total": len(rows), "start": start, "position": position, "photos": cards}

    def photo(self, id: str) -> dict[str, Any]:
        path, classifier = self._path(id), self._bench.snapshot.classifier
        row = next(classifier.predict(Photo(path), top=3, nearest=5)) if classifier else Row(path)
        others = [other for other in map(os.path.abspath, row.nearest) if other != path and self.allowed(other)]
        return {
            "path": printable(path),
            "ranked": [(row.label, row.confidence), *row.runners_up] if row.label else [],
            "nearest": [self._id(other) for other in others[:4]],
        }

    def picture(self, id: str, side: Annotated[int, Query(ge=32, le=1600)] = 256) -> Response:
        content = thumbnail(Photo(self._path(id)), side)
        return Response(content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=300"})

    def folders(self, id: str | None = None) -> dict[str, Any]:
        here = self._path(id) if id else str(self._roots[0]) if len(self._roots) == 1 else None
        inside = list(self._roots)
        if here is not None:
            inside = sorted(each for each in Path(here).iterdir() if os.path.isdir(each) and not is_clutter(each.name))
        above = os.path.dirname(here) if here else None
        return {
            "id": here and self._id(here),
            "path": printable(here or ""),
            "above": self._id(above) if above and above != here and self.allowed(above) else None,
            "folders": [
                {"id": self._id(str(each)), "name": printable(each.name)} for each in inside if self.allowed(str(each))
            ],
        }

    def csv(self) -> Response:
        self._bench.classifier()
        if self.state()["busy"]:
            raise FewpixError("Some photos are still being read. Download when the bar is full.")
        text = io.StringIO()
        write_csv(self._rows(), Columns(), text)
        return _download(for_spreadsheets(text.getvalue()), "labels.csv")

    def classifier(self) -> Response:
        return _download(self._bench.classifier().to_bytes(), "classifier.fewpix")

    def add(self, name: Name) -> None:
        if key(name) in map(key, self._bench.project.classes):
            raise FewpixError(f"There is already a class called '{name}'.")
        self._label(name, [])

    def remove(self, name: Name) -> None:
        self._bench.record({"do": "remove", "name": name})

    def label(self, name: Name, ids: Ids) -> None:
        self._label(name, [self._path(each) for each in ids])

    def _label(self, name: str, paths: list[str]) -> None:
        if not key(name) or len(self._bench.project.classes) > MAX_CLASSES:
            raise FewpixError(f"A class needs a name, and there may be at most {MAX_CLASSES:,}.")
        self._bench.record({"do": "label", "name": name, "paths": paths})

    def unlabel(self, ids: Ids) -> None:
        self._bench.record({"do": "unlabel", "paths": [self._path(each) for each in ids]})

    def upload(self, name: Annotated[str, Form(max_length=200)], file: list[UploadFile]) -> dict[str, list[str]]:
        stored, skipped = [], []
        for item in self._bench.extractor.stream(Photo(each.filename or "", each.file.read()) for each in file):
            if item.error or not isinstance(item.photo.content, bytes):
                skipped.append(f"{item.photo.path}: {item.error}")
            else:
                stored.append(self._bench.project.store(item.photo.content, item.photo.path))
        if stored:
            self._label(name, stored)
        return {"skipped": skipped}

    def undo(self) -> None:
        self._bench.undo()

    def open(self, id: Annotated[str, Body(embed=True)]) -> None:
        self._bench.open(path := self._path(id), self.allowed)
        self._bench.record({"do": "open", "folder": path})


def _taught(path: str, label: str) -> Row:
    return Row(path, label=label, confidence=1.0, unknown=False)


def _belongs(row: Row, listing: Listing, name: str, taught: bool) -> bool:
    if listing == "review":
        return row.label is not None and not taught
    if listing == "class":
        return row.label == name
    return bool(row.unknown if listing == "unknown" else row.error if listing == "unreadable" else True)


def _download(content: bytes, name: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "Cache-Control": "no-store"}
    return Response(content, media_type="application/octet-stream", headers=headers)
