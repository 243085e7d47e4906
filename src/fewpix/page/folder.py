"""The folder that is open on the page."""

import os
import random
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from fewpix.classifier.examples import MOST_SAMPLED
from fewpix.encoders.pipeline import Encoded
from fewpix.errors import FewpixError
from fewpix.images.find import Finder
from fewpix.images.photo import Photo
from fewpix.page.pictures import photo_id, picture_id

MAX_PHOTOS = 200_000  # their features are held in memory


@dataclass(frozen=True)
class Seen:
    """A photo that has been read."""

    id: str
    position: int  # in the folder's own order
    photo: Photo
    key: bytes
    error: str | None


@dataclass
class Folder:
    """`order` starts with a random sample, so that what has been read so far always stands for the whole."""

    path: str | None = None
    photos: list[Photo] = field(default_factory=list)
    order: list[int] = field(default_factory=list)  # in which they are read
    left_out: str = ""
    seen: list[Seen] = field(default_factory=list)  # grows, in that order
    places: dict[str, int] = field(default_factory=dict)  # in `seen`, by id
    token: str = field(default_factory=lambda: secrets.token_hex(8))  # new each time that it is opened
    has_changed: bool = False  # on disk, since it was read

    @classmethod
    def at(cls, path: str, wanted: Callable[[str], bool], project: Path) -> "Folder":
        if not os.path.isdir(path):
            raise FewpixError(f"{path} is not there now. Connect its drive, or take it off the list of folders.")
        own = {os.path.realpath(each) for each in (project, project / "examples")}  # format 1 kept uploads there
        finder = Finder(path, avoid=own - {os.path.realpath(path)})
        photos = list(islice((photo for photo in finder if wanted(photo.path)), MAX_PHOTOS + 1))
        if len(photos) > MAX_PHOTOS:
            raise FewpixError(f"The page takes at most {MAX_PHOTOS:,} photos. Open a part, or use fewpix predict.")
        first = random.Random(0).sample(range(len(photos)), min(len(photos), MOST_SAMPLED))
        return cls(path, photos, list(dict.fromkeys([*first, *range(len(photos))])), finder.left_out_in_words)

    def note(self, place: int, item: Encoded) -> None:
        """When it is read again, with other encoders, its photos stay on the page meanwhile."""
        name = photo_id(picture_id(item.key), item.photo.path)
        self.seen[place : place + 1] = [Seen(name, self.order[place], item.photo, item.key, item.error)]
        self.places[name] = place

    def find(self, name: str) -> Seen | None:
        seen = self.seen[self.places[name]] if name in self.places else None
        return seen if seen and seen.id == name else None
