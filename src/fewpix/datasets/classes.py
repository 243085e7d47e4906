"""Class names: when two are the same, and what they say to a text encoder."""

import re
import unicodedata
from collections.abc import Sequence
from urllib.parse import unquote

from fewpix.files import printable

MAX_CLASSES = 10_000
UNKNOWN_FOLDER, UNTAGGED_FOLDER = "_unknown", "_untagged"
# Also what Windows would drop from the end, and the first letter of its devices' names.
_UNFIT_FOR_FILES = re.compile(
    r'^\.|[%/\\:*?"<>|\x00-\x1f]|[. ]\Z|^(?=(con|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|\Z)).', re.IGNORECASE
)
_PLACEHOLDER = re.compile(
    r"((class|type|group|category|cat|label|cluster|set|id)(?![a-z])(?=.*\w))?[\W\d]*([a-z][\W\d]*)?"
)
_CATCH_ALL = re.compile(
    r"(all )?others?|(some|any|every)thing else|(the )?rest|neither|none( of (these|the above))?|negative"
)
_NEGATION = re.compile(r"(?:no|not|non|without)[ -](?:an? )?(.+)")


def tidy(name: object) -> str:
    return " ".join(unicodedata.normalize("NFC", printable(str(name))).split())


def words(name: str) -> str:
    """A name as it stands in a sentence."""
    return " ".join(name.replace("_", " ").split())


def key(name: object) -> str:
    """Equal for names that differ only in letter case, Unicode form, spacing or underscores."""
    return unicodedata.normalize("NFC", words(tidy(name)).casefold())


def file_name(name: str) -> str:
    """A class name with what file systems forbid, or would hide, in percent escapes."""
    return _UNFIT_FOR_FILES.sub(lambda found: f"%{ord(found[0]):02X}", name)


def from_file_name(name: str) -> str:
    """The class that fewpix would give a folder of this name, or else the name as it is."""
    return unquote(name) if file_name(unquote(name)) == name else name


def is_catch_all(name: str, classes: Sequence[str]) -> bool:
    """Whether a name, such as `other`, or `no car` beside `car`, means only that a photo is of no other class."""
    negated = _NEGATION.fullmatch(key(name))
    if negated:
        return negated[1].removesuffix("s") in {key(each).removesuffix("s") for each in classes}
    return _CATCH_ALL.fullmatch(key(name)) is not None


def is_placeholder(name: str) -> bool:
    """Whether a name, such as `0`, `b` or `type_b`, tells a text encoder nothing."""
    return _PLACEHOLDER.fullmatch(key(name)) is not None
