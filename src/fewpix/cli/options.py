"""Options that several commands share."""

import glob
import os
from typing import Annotated

from typer import Argument, Option

import fewpix
from fewpix.encoders.table import ENCODERS
from fewpix.errors import FewpixError
from fewpix.methods import method_names

LOCAL_RAY = "local"
LABELLED = "A folder with a folder for each class, a folder of one class, or a sheet of path,label."


def expand_wildcards(names: list[str]) -> list[str]:
    """Windows's shells leave that to the program. A name that exists stands for itself, whatever is in it."""
    patterns = (name.replace("[", "[[]") if not os.path.lexists(name) else glob.escape(name) for name in names)
    return [path for name, each in zip(names, patterns, strict=True) for path in sorted(glob.glob(each)) or [name]]


Photos = Annotated[
    list[str], Argument(metavar="PHOTOS...", help="Photos, or folders to search.", callback=expand_wildcards)
]
Saved = Annotated[str, Argument(metavar="CLASSIFIER", help="A .fewpix file.")]
Classes = Annotated[
    str | None, Option(help="Class names: a,b,c or a file with one on each line. 'name: a sentence' describes one.")
]
Tags = Annotated[bool, Option("--tags", help="Give a photo any number of the classes.")]
FalseAlarms = Annotated[
    float | None,
    Option(metavar="SHARE", help="The share of photos like the examples that may be marked unknown. Default: 0.05."),
]
Base = Annotated[
    str | None, Option("--from", metavar="FILE", help="A classifier to add to. Its own photos are not needed.")
]
Bands = Annotated[
    str | None, Option(metavar="R,G,B", help="Which of the pictures' bands to use, counted from 1. Default: 1,2,3.")
]
PathColumn = Annotated[str | None, Option(metavar="HEADING", help="The sheet's column of paths.")]
LabelColumn = Annotated[str | None, Option(metavar="HEADING", help="The sheet's column of labels.")]
Method = Annotated[str, Option(help=f"One of {', '.join(method_names())}.")]
_ENCODERS = f"{', '.join(ENCODERS)}, hf-hub:owner/name or a model's folder. a+b uses both."
Encoder = Annotated[str, Option(help=_ENCODERS)]
FittedEncoder = Annotated[str, Option(help=f"auto chooses what suits the photos. Or just one of {_ENCODERS}")]
Shots = Annotated[int | None, Option(min=0, help="Use at most this many examples of each class.")]
Seed = Annotated[int, Option(min=0, help="For random draws.")]
Exact = Annotated[bool, Option("--exact", help="Forbid speed shortcuts that can change a label.")]
Descriptions = Annotated[str | None, Option(metavar="PATH", help="Descriptions of the examples, from fewpix describe.")]
Synthetic = Annotated[str | None, Option(metavar="DIR", help="Generated examples, from fewpix synth.")]
Templates = Annotated[list[str] | None, Option("--template", help="A prompt, with {} for the class name. Repeatable.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Fix a method's setting. Repeatable.")
]
Output = Annotated[
    str | None, Option("--output", "-o", help="A .csv, .jsonl or .parquet file. Without it, CSV on standard output.")
]
Top = Annotated[int, Option(min=1, max=100, metavar="K", help="Give the K best classes.")]
Nearest = Annotated[int, Option(min=0, max=100, metavar="K", help="Give the K examples that each photo is most like.")]
Probabilities = Annotated[bool, Option("--probabilities", help="Add a column p_<class> for every class.")]
SortInto = Annotated[str | None, Option(metavar="DIR", help="Copy the photos into a folder for each class.")]
Link = Annotated[bool, Option("--link", help="With --sort-into, make links instead of copies.")]
Heatmaps = Annotated[str | None, Option(metavar="DIR", help="Draw, over each photo, where its answer comes from.")]
Boxes = Annotated[
    str | None,
    Option(
        metavar="FILE", help="Label the boxes of a MegaDetector, SpeciesNet or COCO file. -o x.json writes it back."
    ),
]
BoxThreshold = Annotated[float, Option(min=0, max=1, help="Leave out boxes with a lower detection confidence.")]
BoxCategories = Annotated[
    str | None,
    Option(metavar="NAMES", help="The detector's categories to classify. Default: all but people and vehicles."),
]
Ray = Annotated[
    str | None, Option(metavar="[ADDRESS]", help="Run on Ray: the cluster at ADDRESS, or one started here.")
]
Workers = Annotated[int | None, Option(min=1, help="With --ray, how many encoders to run.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


def parse_settings(pairs: list[str] | None) -> dict[str, float]:
    switches = {"on": "1", "true": "1", "off": "0", "false": "0"}
    settings = {}
    for name, _, value in (pair.partition("=") for pair in pairs or ()):
        try:
            settings[name.strip().replace("-", "_")] = float(switches.get(value.strip().lower(), value))
        except ValueError:
            raise FewpixError(f"--set {name} needs a number, on or off. For instance: --set sharpness=2") from None
    return settings


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def numbers(text: str, option: str) -> list[int]:
    if not names(text) or not all(map(str.isdecimal, names(text))):
        raise FewpixError(f"{option} takes whole numbers with commas between them, such as 1,4,16.")
    return [int(name) for name in names(text)]


def labelled(source: str | None, path_column: str | None, label_column: str | None) -> "str | fewpix.Sheet | None":
    if not path_column and not label_column:
        return source
    if not os.path.isfile(source or ""):
        raise FewpixError("--path-column and --label-column are for a sheet of labelled photos. Give one.")
    return fewpix.Sheet(source or "", path_column, label_column)


def refuse_overwriting(outputs: list[str | None], inputs: list[str | None]) -> None:
    for output in filter(None, outputs):
        if os.path.isfile(output) and any(
            os.path.isfile(each) and os.path.samefile(each, output) for each in filter(None, inputs)
        ):
            raise FewpixError(f"{output} is also an input, and would be lost. Write to another file.")
    if len(given := [os.path.abspath(output) for output in outputs if output]) > len(set(given)):
        raise FewpixError("Two outputs have the same name. Give each its own file.")
