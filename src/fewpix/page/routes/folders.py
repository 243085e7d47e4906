"""Choosing folders among those that the server was given, and downloading their labels."""

import hashlib
import io
import os
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, HTTPException, Response

from fewpix.files import printable
from fewpix.images.find import is_clutter
from fewpix.output.rows import Columns, for_spreadsheets, write_csv
from fewpix.page.folder import Folder
from fewpix.page.routes import router_of
from fewpix.page.verdicts import final_rows
from fewpix.page.workbench import Workbench

Id = Annotated[str, Body(embed=True)]


class Folders:
    def __init__(self, bench: Workbench, roots: list[Path]) -> None:
        self._bench, self.roots = bench, roots
        self._paths: dict[str, str] = {}
        self.router = router_of([self.folders, self.csv, self.classifier], [self.open, self.forget])

    def allowed(self, path: str) -> bool:
        real = os.path.realpath(path) + os.sep
        return any(real.startswith(os.path.join(root, "")) for root in self.roots)

    def _id(self, path: str) -> str:
        self._paths[name := hashlib.sha256(os.fsencode(path)).hexdigest()[:20]] = path
        return name

    def _path(self, name: str) -> str:
        if name not in self._paths or not self.allowed(self._paths[name]):
            raise HTTPException(404, "That is not in the folders that fewpix serve was given.")
        return self._paths[name]

    def _folder_at(self, path: str) -> Folder:
        return Folder.at(path, self.allowed, self._bench.project.folder)

    def listed(self) -> list[dict[str, Any]]:
        """The project's folders, each named by as much of its path as tells it from the others."""
        paths = sorted(filter(self.allowed, self._bench.project.folders))
        endings = Counter(Path(path).parts[-count:] for path in paths for count in range(1, len(Path(path).parts) + 1))

        def name(parts: tuple[str, ...]) -> str:
            return "/".join(next(parts[-n:] for n in range(1, len(parts) + 1) if endings[parts[-n:]] == 1))

        return [
            {
                "id": self._id(path),
                "name": printable(name(Path(path).parts)),
                "path": printable(path),
                "open": path == self._bench.folder.path,
                "gone": not os.path.isdir(path),
            }
            for path in paths
        ]

    def go_to(self, path: str | None) -> bool:
        """Whether that folder is now the open one."""
        if path and path != self._bench.folder.path and self.allowed(path) and os.path.isdir(path):
            self.open(self._id(path))
        return path == self._bench.folder.path

    def folders(self, id: str | None = None) -> dict[str, Any]:
        here = self._path(id) if id else str(self.roots[0]) if len(self.roots) == 1 else None
        inside = self.roots
        if here is not None:
            inside = sorted(each for each in Path(here).iterdir() if os.path.isdir(each) and not is_clutter(each.name))
        above = os.path.dirname(here) if here else None
        return {
            "id": here and self._id(here),
            "path": printable(here or ""),
            "above": self._id(above) if above and above != here and self.allowed(above) else None,
            "folders": [
                {"id": self._id(str(each)), "name": printable(each.name if here else str(each))}
                for each in inside
                if self.allowed(str(each)) and each != self._bench.project.folder.resolve()
            ],
        }

    def open(self, id: Id) -> None:
        folder = self._folder_at(path := self._path(id))
        self._bench.project.note_folder(path)
        self._bench.open(folder)

    def forget(self, id: Id) -> None:
        """Its labels stay."""
        self._bench.project.forget_folder(path := self._path(id))
        if path == self._bench.folder.path:
            self._bench.open(Folder())

    def csv(self, all: bool = False) -> Response:
        """Of a photo that is in two of the folders, the open one's row counts."""
        bench = self._bench
        others = [path for path in bench.project.folders if all and path != bench.folder.path and self.allowed(path)]
        folders = [self._folder_at(path) for path in others] + [bench.folder] * bool(bench.folder.path)
        rows = {row.path: row for folder in folders for row in final_rows(bench.finished(folder))}
        text = io.StringIO()
        write_csv(
            sorted(rows.values(), key=lambda row: Path(row.path).parts) if others else rows.values(), Columns(), text
        )
        return _download(for_spreadsheets(text.getvalue()))

    def classifier(self) -> Response:
        return _download(self._bench.classifier().to_bytes())


def _download(content: bytes) -> Response:
    headers = {"Content-Disposition": "attachment", "Cache-Control": "no-store"}
    return Response(content, media_type="application/octet-stream", headers=headers)
