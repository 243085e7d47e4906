"""Photos to the features that a classifier uses, from one encoder or several."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewpix.arrays import Array
from fewpix.encoders.encoder import Encoder, open_encoder
from fewpix.encoders.layout import Layout, main_position
from fewpix.encoders.passes import Pass, PassSpec, TagPass
from fewpix.encoders.pipeline import Encoded, ExitPolicy, Pipeline
from fewpix.encoders.sources import local_folder
from fewpix.encoders.table import AUTO, DEFAULT_ENCODER
from fewpix.errors import FewpixError
from fewpix.images.photo import Photo
from fewpix.progress import track


@dataclass(frozen=True)
class Extractor:
    passes: tuple[Pass, ...]

    @property
    def specs(self) -> tuple[PassSpec, ...]:
        return tuple(each.spec for each in self.passes)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(*(each.section for each in self.passes))

    @property
    def main(self) -> Encoder:
        return self.passes[main_position([each.encoder.weights.has_text for each in self.passes])].encoder

    @property
    def tagger(self) -> TagPass | None:
        return next((each for each in self.passes if isinstance(each, TagPass)), None)

    def stream(self, photos: Iterable[Photo], exits: ExitPolicy | None = None) -> Iterator[Encoded]:
        """Each photo's features or error, in order. With `exits`, the features may be a prefix."""
        return Pipeline(self.passes, self.main.cache, exits).run(photos)

    def images(self, photos: Sequence[Photo], title: str = "Encoding") -> Array:
        """float16 `(len(photos), layout.width)`, for photos that must all be readable."""
        return self.stack(track(self.stream(photos), title, len(photos)))

    def stack(self, encoded: Iterable[Encoded]) -> Array:
        rows = [item.required() for item in encoded]
        return np.stack(rows) if rows else np.zeros((0, self.layout.width), np.float16)

    def warm_up(self, exits: ExitPolicy | None = None) -> None:
        """Convert and compile now, so that the first photo does not wait."""
        Pipeline(self.passes, self.main.cache, exits).warm_up()


def encoder_names(choice: str) -> list[str]:
    """The encoders in `a+b`. A folder may have a plus sign in its own name."""
    names = [choice] if local_folder(choice).is_dir() else [name.strip() for name in choice.split("+")]
    if not all(names) or len(set(names)) < len(names):
        raise FewpixError(f"Cannot read '{choice}' as encoders. Name each once, with + between them.")
    return names


def open_extractor(choice: str = DEFAULT_ENCODER, int8: bool = False) -> Extractor:
    """For `auto`, the extractor that the choosing starts from."""
    names = [DEFAULT_ENCODER] if choice == AUTO else encoder_names(choice)
    return Extractor(tuple(Pass(open_encoder(name, int8=int8)) for name in names))
