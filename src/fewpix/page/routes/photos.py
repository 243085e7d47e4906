"""One photo: its pixels, its heat map, and why it got its label."""

import io
from typing import Annotated, Any

from fastapi import HTTPException, Query, Response

from fewpix.classifier.rows import Detail, Row
from fewpix.errors import FewpixError
from fewpix.files import printable
from fewpix.images.decode import thumbnail
from fewpix.images.photo import Photo
from fewpix.output.heatmaps import heat_layer
from fewpix.page.pictures import picture_of
from fewpix.page.routes import router_of
from fewpix.page.workbench import Workbench

_LARGEST_SIDE = 16_384  # that browsers draw
_HEAT_SIDE = 512
_RANKED, _NEAREST = 3, 4


class Photos:
    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self.router = router_of([self.picture, self.heat, self.photo])

    def _find(self, name: str) -> Photo:
        """Only a file that still holds the picture that was labelled is ever shown for it."""
        bench, seen = self._bench, self._bench.folder.find(name)
        photo = bench.pictures.find(picture_of(name), bench.rendering, [seen.photo] if seen else [])
        if seen and not seen.error and (photo is None or photo.path != seen.photo.path):
            bench.folder.has_changed = True
        if photo is None:
            raise HTTPException(404, "That picture is not in reach.")
        return photo

    def picture(self, id: str, side: Annotated[int, Query(ge=32, le=_LARGEST_SIDE)] = 256) -> Response:
        content = thumbnail(self._find(id), side, faithful=side == _LARGEST_SIDE)
        return Response(content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=300"})

    def heat(self, id: str) -> Response:
        if (classifier := self._bench.snapshot.answers.classifier) is None:
            raise FewpixError("There is no classifier yet.")
        heat_layer(classifier.heatmap(self._find(id)), (_HEAT_SIDE, _HEAT_SIDE)).save(buffer := io.BytesIO(), "PNG")
        return Response(buffer.getvalue(), media_type="image/png", headers={"Cache-Control": "no-store"})

    def photo(self, id: str) -> dict[str, Any]:
        bench, picture = self._bench, picture_of(id)
        snapshot, seen, sighting = bench.snapshot, bench.folder.find(id), bench.project.sighting(picture)
        item = snapshot.reading.features.get(picture) if snapshot.reading else None
        path = seen.photo.path if seen else sighting.path if sighting else item.photo.path if item else ""
        classifier, row = snapshot.answers.classifier, Row(path)
        if classifier and item:
            detail = Detail(probabilities=True, nearest=0 if classifier.model.tags else _NEAREST + 1)
            (row,) = classifier.rows([item], detail)
        ranked = sorted((row.probabilities or {}).items(), key=lambda pair: -pair[1])
        nearest = (snapshot.answers.examples.get(each) for each in row.nearest)
        return {
            "path": printable(path),
            "error": seen and seen.error and printable(seen.error),
            "ranked": ranked[:_RANKED] if len(ranked) > 1 or row.tags is not None else [],
            "nearest": [each for each in nearest if each and each != picture][:_NEAREST],
        }
