"""Knowing pictures by their content, and finding one again when its file has moved or gone."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from fewpix.errors import FewpixError, UnreadableError
from fewpix.images.decode import key_of, thumbnail
from fewpix.images.photo import Content, Photo
from fewpix.images.rendering import Rendering
from fewpix.page.project import Project, Sighting

_WHOLE_BYTES = 500_000  # a larger file is kept as a JPEG of this side
_KEPT_SIDE = 1536


def picture_id(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:20]


def photo_id(picture: str, path: str) -> str:
    """For one file that holds a picture."""
    return f"{picture}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"


def picture_of(photo: str) -> str:
    """From either id."""
    return photo.partition("-")[0]


@dataclass(frozen=True)
class _Copy(Photo):
    project: Project | None = field(default=None, compare=False, repr=False)
    picture: str = ""

    def read(self) -> Content:
        assert self.project is not None
        return self.project.copy(self.picture)


@dataclass(frozen=True)
class Named:
    """Where the command line, or a classifier, says that one of its examples is."""

    photos: list[Photo]
    hashed: bool = True  # whether its id is of its content, so that a file can be checked


class Pictures:
    def __init__(self, project: Project, named: Mapping[str, Named]) -> None:
        self._project, self._named = project, named

    def find(self, picture: str, rendering: Rendering, also: Iterable[Photo] = ()) -> Photo | None:
        """A file that still holds it, or else the project's copy."""
        named, sighting = self._named.get(picture, Named([])), self._project.sighting(picture)
        for photo in (*also, *named.photos, *([Photo(sighting.path)] if sighting else [])):
            if (key := key_of(photo)) and (picture_id(key) == picture or not named.hashed):
                return replace(photo, rendering=rendering)
        if sighting is None or (reduced := self._project.copy_is_reduced(picture)) is None:
            return None
        path = os.path.join(self._project.folder, picture, os.path.basename(sighting.path))
        return _Copy(path, rendering=Rendering() if reduced else rendering, project=self._project, picture=picture)

    def upload(self, name: str, content: bytes, rendering: Rendering) -> str:
        """It is kept whole, as there is no other file. Returns its picture's id."""
        thumbnail(photo := Photo(name, content, rendering=rendering), 32)  # refuses what is no picture
        key = key_of(photo) or b""
        self._project.keep(picture_id(key), Sighting(key, name), content, reduced=False)
        return picture_id(key)

    def identify_old_labels(self) -> None:
        """Those from format 1, by the files that are now in reach or else by the paths of a classifier's examples."""
        by_path = {os.path.abspath(each.path): picture for picture, its in self._named.items() for each in its.photos}
        for stand_in, sighting in self._project.without_copies().items():
            if sighting.key is None:
                path = os.path.join(self._project.folder, sighting.path)
                key, known = key_of(Photo(path)), by_path.get(path)
                if known and not (key and self._named[known].hashed):
                    self._project.identify(stand_in, known, Sighting(b"", path))
                elif key:
                    self._project.identify(stand_in, picture_id(key), Sighting(key, path))

    def keep_copies(self, rendering: Rendering, in_reach: Mapping[bytes, str]) -> Iterator[None]:
        """Of the labelled pictures that have none, yielding before each. `in_reach` has paths by key."""
        for picture, sighting in self._project.without_copies().items():
            if not sighting.key or picture not in self._project.taught.labels:
                continue
            yield
            sighting = replace(sighting, path=in_reach.get(sighting.key, sighting.path))
            try:
                content = Photo(sighting.path).read()
                if isinstance(content, bytes) and key_of(photo := Photo("", content)) == sighting.key:
                    reduced = len(content) > _WHOLE_BYTES
                    kept = thumbnail(replace(photo, rendering=rendering), _KEPT_SIDE) if reduced else content
                    self._project.keep(picture, sighting, kept, reduced)
            except UnreadableError:
                continue
            except FewpixError as error:
                raise FewpixError(f"The labelled photos have no copies in the project. {error}") from None
