"""The routes that change what the page has been taught."""

from collections.abc import Collection, Iterable
from typing import Annotated, Any

from fastapi import Body, UploadFile
from pydantic import StringConstraints

from fewpix.datasets.classes import MAX_CLASSES, from_file_name, key
from fewpix.datasets.folders import are_splits
from fewpix.datasets.table import TAG_SEPARATOR
from fewpix.datasets.tagged import MAX_TAGS
from fewpix.errors import FewpixError, UnreadableError
from fewpix.page import audit
from fewpix.page.pictures import picture_of
from fewpix.page.project import Sighting
from fewpix.page.routes import router_of
from fewpix.page.routes.folders import Folders
from fewpix.page.taught import Change, Job, in_words
from fewpix.page.verdicts import guess_of
from fewpix.page.workbench import Workbench

Text = Annotated[str, StringConstraints(max_length=200)]
Name = Annotated[Text, Body(embed=True)]
Switch = Annotated[bool, Body(embed=True)]
Labels = Annotated[dict[str, list[Text]], Body(embed=True, min_length=1)]  # by the photo's id


class Teaching:
    def __init__(self, bench: Workbench, folders: Folders) -> None:
        self._bench, self._project, self._folders = bench, bench.project, folders
        classes = (self.job, self.add, self.edit, self.remove, self.folder_classes)
        photos = (self.label, self.unlabel, self.upload, self.audit, self.check)
        self.router = router_of(writes=[*classes, *photos, self.undo, self.redo])

    def _record(self, change: Change, photos: Collection[str] = ()) -> None:
        """With the photos that it is about and their folder, for undo to return to."""
        folder, sightings = self._bench.folder, {}
        for name in photos:
            if (seen := folder.find(name)) and not seen.error:
                sightings[picture_of(name)] = Sighting(seen.key, seen.photo.path)
            elif picture_of(name) not in self._bench.start.named and not self._project.sighting(picture_of(name)):
                raise FewpixError("The folder was opened anew meanwhile.")
        where = (
            {"folder": folder.path}
            if change["do"] == "audit" or any(name != picture_of(name) for name in photos)
            else {}
        )
        self._project.record(change | where | {"photos": list(photos)}, sightings)
        self._bench.wake()

    def _check_names(self, names: Iterable[str], job: Job | None = None) -> None:
        taught = self._project.taught
        tags, names = (job or taught.job) == "tags", set(names)
        if not all(map(key, names)):
            raise FewpixError("A class needs a name.")
        if tags and (broken := [name for name in names if TAG_SEPARATOR in name]):
            raise FewpixError(f"The tag '{broken[0]}' holds '{TAG_SEPARATOR}', which separates tags. Rename it.")
        most = MAX_TAGS if tags else MAX_CLASSES
        if len(taught.sentences) + sum(not taught.find(name) for name in names) > most:
            raise FewpixError(f"There may be at most {most:,}.")

    def _check_changeable(self, name: str) -> None:
        taught, given = self._project.taught, self._bench.start.given
        if taught.find(name) is None:
            raise FewpixError(f"There is no class called '{name}'.")
        if given and given.model.tags and taught.find(name) in given.classes:
            raise FewpixError(f"The classifier's features hold the tag '{name}' as it is. To change it, fit afresh.")

    def job(self, job: Annotated[Job, Body(embed=True)], good: Name = "") -> None:
        taught = self._project.taught
        if self._bench.start.given:
            raise FewpixError("A given classifier keeps its job. For another, start fewpix serve without it.")
        if job != "tags" and any(len(label.names) > 1 for label in taught.labels.values()):
            raise FewpixError("Some photos have several tags. Give each one, or start another --project.")
        self._check_names(taught.classes, job)
        self._record({"do": "job", "job": job, "good": good})

    def add(self, name: Name) -> None:
        if self._project.taught.find(name):
            raise FewpixError(f"There is already a class called '{name}'.")
        self._check_names([name])
        self._record({"do": "class", "name": name})

    def edit(self, name: Name, to: Name, sentence: Annotated[str, Body(embed=True, max_length=2000)] = "") -> None:
        taught = self._project.taught
        self._check_changeable(name)
        self._check_names([to])
        if self._bench.start.given and taught.find(name) == taught.good and taught.find(to) not in (None, taught.good):
            raise FewpixError(f"The classifier compares every photo with '{name}'. Merge the other class into it.")
        self._record({"do": "edit", "name": name, "to": to, "sentence": sentence})

    def remove(self, name: Name) -> None:
        self._check_changeable(name)
        if self._bench.start.given and self._project.taught.find(name) == self._project.taught.good:
            raise FewpixError(f"The classifier compares every photo with '{name}'. Without it, fit afresh.")
        self._record({"do": "remove", "name": name})

    def folder_classes(self, folders: Annotated[list[Text], Body(embed=True)]) -> list[str]:
        """The classes that dropped folders stand for."""
        if are_splits(folders):
            raise FewpixError(f"{', '.join(folders)} are parts of a data set, not classes. Add one of them.")
        return list(map(from_file_name, folders))

    def label(self, labels: Labels, whole: Switch = True, create: Switch = False) -> None:
        """Unless they are `whole`, tags add to a photo's others."""
        change = self._labelling("label", labels, create) | {"whole": whole, "accepted": self._accepted(labels)}
        self._record(change, labels)

    def _labelling(self, kind: str, labels: dict[str, list[str]], create: bool) -> Change:
        """Unless it may `create` classes, it does not bring back one that was just renamed or removed."""
        self._check_names(given := {name for names in labels.values() for name in names})
        if not create and (gone := [name for name in given if not self._project.taught.find(name)]):
            raise FewpixError(f"There is no class called '{gone[0]}' now.")
        if self._project.taught.job != "tags" and any(len(names) > 1 for names in labels.values()):
            raise FewpixError("A photo has one class. For several, change the job to tags.")
        return {"do": kind, "labels": {picture_of(photo): names for photo, names in labels.items()}}

    def _accepted(self, labels: dict[str, list[str]]) -> list[str]:
        """The pictures of which the classifier says the same already."""
        snapshot, accepted = self._bench.snapshot, []
        for photo, names in labels.items():
            place, rows = snapshot.folder.places.get(photo, -1), snapshot.answers.rows
            guess = guess_of(rows[place], self._project.taught) if 0 <= place < len(rows) else None
            is_new = picture_of(photo) not in self._project.taught.labels  # an example is said to be what it taught
            if is_new and guess and not guess.unknown and set(guess.names) == set(names):
                accepted.append(picture_of(photo))
        return accepted

    def unlabel(self, photos: Annotated[list[str], Body(embed=True, min_length=1)]) -> None:
        self._record({"do": "unlabel", "pictures": list(map(picture_of, photos))}, photos)

    def upload(self, file: list[UploadFile]) -> list[dict[str, str]]:
        """For each file, the `id` to label it by, or an `error`."""

        def kept(each: UploadFile) -> dict[str, str]:
            try:
                return {"id": self._bench.pictures.upload(each.filename or "", each.file.read(), self._bench.rendering)}
            except UnreadableError as error:
                return {"error": str(error)}

        return list(map(kept, file))

    def audit(self) -> None:
        self._record(audit.draw(self._bench.finished(self._bench.folder), seed=len(self._project.done)))

    def check(self, labels: Labels, create: Switch = False) -> None:
        self._record(self._labelling("check", labels, create), labels)

    def undo(self) -> dict[str, Any]:
        return self._returned_to(self._project.undo(), "Undid", "undo")

    def redo(self) -> dict[str, Any]:
        return self._returned_to(self._project.redo(), "Redid", "redo")

    def _returned_to(self, change: Change | None, did: str, do: str) -> dict[str, Any]:
        """It opens the folder in which the change was made, so that nothing happens unseen."""
        if change is None:
            return {"said": f"There is nothing to {do}.", "photos": []}
        self._bench.wake()
        there = self._folders.go_to(change.get("folder", self._bench.folder.path))
        return {
            "said": f"{did} {in_words(change)}{'' if there else ', in a folder that is out of reach'}.",
            "photos": change.get("photos", []) if there else [],
            "audit": change["do"] == "check",
        }
