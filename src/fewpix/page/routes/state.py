"""All that the page draws. The browser sorts and filters the photos itself, so that a key press never waits."""

import json
import secrets
from dataclasses import replace
from typing import Any

from fastapi import Response

from fewpix.errors import FewpixError
from fewpix.files import printable
from fewpix.page import audit
from fewpix.page.pictures import picture_of
from fewpix.page.routes import router_of
from fewpix.page.routes.folders import Folders
from fewpix.page.taught import Names, Taught, in_words
from fewpix.page.verdicts import guess_of, is_whole, names_of
from fewpix.page.workbench import Snapshot, Workbench


class State:
    def __init__(self, bench: Workbench, folders: Folders) -> None:
        self._bench, self._folders = bench, folders
        self._labelled: tuple[Taught | None, str] = (None, "")
        self.router = router_of([self.state, self.audit_results])

    def state(self, photos: str = "", labels: str = "") -> Response:
        """The two large parts are left out where the caller has their versions."""
        bench = self._bench
        bench.sync()
        busy, refitting, project = bench.busy, bench.refitting, bench.project
        snapshot = bench.snapshot if bench.snapshot.folder is bench.folder else Snapshot(bench.folder)
        taught, folder, classifier = project.taught, snapshot.folder, snapshot.answers.classifier
        if _is_outdated(snapshot, taught):
            snapshot = replace(snapshot, answers=replace(snapshot.answers, rows=[], version=folder.token))
        state: dict[str, Any] = {
            "job": taught.job,
            "given": bench.start.given is not None,
            "classes": [{"name": name, "sentence": sentence} for name, sentence in taught.sentences.items()],
            "good": taught.good,
            "none": taught.none,
            "opening": folder.token,
            "can_open": bool(self._folders.roots),
            "folders": self._folders.listed(),
            "total": len(folder.photos),
            "read": snapshot.answers.read,
            "left_out": folder.left_out,
            "ready": classifier is not None,
            "verdict": classifier and printable(classifier.report.verdict),
            "looks_at": classifier and printable(classifier.looks_at),
            "notices": list(map(printable, bench.notices)),
            "undo": in_words(project.done[-1]) if project.done else None,
            "redo": in_words(project.undone[0]) if project.undone else None,
            "refitting": refitting,
            "busy": busy,
        }
        if photos != snapshot.answers.version:
            state["photos"] = _photos(snapshot)
        if labels != (version := self._labels_version(taught, snapshot)):
            state["labels"] = {"version": version, **_labels(taught, snapshot)}
        return Response(json.dumps(state), media_type="application/json", headers={"Cache-Control": "no-store"})

    def _labels_version(self, taught: Taught, snapshot: Snapshot) -> str:
        last, version = self._labelled
        if last is not taught:
            self._labelled = taught, (version := secrets.token_hex(8))
        return version + snapshot.answers.version

    def audit_results(self) -> dict[str, Any]:
        taught = self._bench.project.taught
        if (state := taught.audits.get(self._bench.folder.path or "")) is None or not state.checks:
            raise FewpixError("No photo of this folder has been checked in an audit.")
        return audit.results(state, taught)


def _is_outdated(snapshot: Snapshot, taught: Taught) -> bool:
    """Its guesses may name a class that is gone, or be silent on a new tag, and must not be accepted."""
    before = snapshot.taught or taught
    then, now = before.sentences.keys(), taught.sentences.keys()
    return (before.job, before.good) != (taught.job, taught.good) or not (
        then == now if taught.job == "tags" else then <= now
    )


def _photos(snapshot: Snapshot) -> dict[str, Any]:
    """Each is `[id, position, readable, group, guess]`. A guess has its names as places in `answers`."""
    answers, numbers, photos = snapshot.answers, dict[Names, int](), []
    for place, seen in enumerate(snapshot.folder.seen[:]):
        guess = guess_of(answers.rows[place], snapshot.taught or Taught()) if place < len(answers.rows) else None
        said = guess and [
            *(None if each is None else numbers.setdefault(each, len(numbers)) for each in (guess.names, guess.second)),
            guess.confidence,
            guess.unknown,
        ]
        group = answers.groups[place] if place < len(answers.groups) else None
        photos.append([seen.id, seen.position, seen.error is None, group, said])
    return {"version": answers.version, "answers": list(numbers), "list": photos}


def _labels(taught: Taught, snapshot: Snapshot) -> dict[str, Any]:
    """By picture, the names and whether they are all the person's own; and any audit of this folder."""
    pairs = zip(snapshot.folder.seen, snapshot.answers.rows, strict=False) if taught.job == "tags" else ()
    rows = {picture_of(seen.id): row for seen, row in pairs}
    labels = {
        picture: {"names": names_of(label, rows.get(picture), taught), "whole": is_whole(label, taught)}
        for picture, label in taught.labels.items()
    }
    audited = taught.audits.get(snapshot.folder.path or "")
    checks = {picture: {"names": names, "whole": True} for picture, names in audited.checks.items()} if audited else {}
    return {"labels": labels, "sample": list(audited.sample) if audited else [], "checks": checks}
