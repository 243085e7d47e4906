"""Which folders of a tree are its classes."""

import glob
import logging
import os
import re
from collections.abc import Iterable

from fewpix.datasets.classes import UNKNOWN_FOLDER, UNTAGGED_FOLDER, from_file_name
from fewpix.errors import FewpixError, counted
from fewpix.images.find import PHOTO_SUFFIXES, is_clutter, suffix

log = logging.getLogger(__name__)

_TRAINING = ("train", "training", "examples")
_SPLITS = (*_TRAINING, "val", "valid", "validation", "dev", "test", "testing", "unlabeled", "unlabelled")
_NAMED = 4


def class_folders(root: str) -> dict[str, list[str]]:
    """By class name. `root` may be a pattern that matches the class folders. With no folders, it is one class."""
    if not os.path.exists(root):
        matches = [path for path in sorted(glob.glob(root)) if os.path.isdir(path)]
        if not matches:
            raise FewpixError(f"{root} does not exist. Give a folder with a folder per class, or a CSV of path,label.")
        return _by_class(matches)
    folders = _subfolders(root)
    if not folders:
        return {from_file_name(os.path.basename(os.path.abspath(root))) or "good": [root]}
    _refuse_splits(root, folders)
    if loose := _photo_count(root):
        log.warning("Left out of %s, as in no class's folder: %s.", root, counted(loose, "photo"))
    classes = _by_class(folders)
    if all(len(_subfolders(folder)) > 1 and not _photo_count(folder) for folder in folders):
        inner = [os.path.basename(path) for folder in folders for path in _subfolders(folder)]
        log.warning(
            'The classes are the top folders (%s). For those inside them (%s), give "%s".',
            *(_some(list(classes)), _some(inner), os.path.join(glob.escape(root), "*", "*")),
        )
    return classes


def _by_class(folders: list[str]) -> dict[str, list[str]]:
    classes: dict[str, list[str]] = {}
    for folder in folders:
        name = os.path.basename(os.path.normpath(folder))
        if name in (UNKNOWN_FOLDER, UNTAGGED_FOLDER):
            log.warning("Left out %s, which holds the photos that sorting gave no class.", folder)
        elif not is_clutter(name):
            classes.setdefault(from_file_name(name), []).append(folder)
    return classes


def _subfolders(root: str) -> list[str]:
    paths = (os.path.join(root, name) for name in sorted(os.listdir(root)) if not is_clutter(name))
    return [path for path in paths if os.path.isdir(path) and not _leads_up(path, root)]


def _leads_up(path: str, root: str) -> bool:
    return (os.path.realpath(root) + os.sep).startswith(os.path.join(os.path.realpath(path), ""))


def _photo_count(folder: str) -> int:
    return sum(suffix(name) in PHOTO_SUFFIXES and not is_clutter(name) for name in os.listdir(folder))


def are_splits(names: Iterable[str]) -> bool:
    """A class may be called `train`, but not beside `test`."""
    return sum(name.lower() in _SPLITS for name in names) > 1


def _refuse_splits(root: str, folders: list[str]) -> None:
    """Also one such name alone above other folders, and names such as `seg_train` beside one that is above folders."""
    named = {word: path for path in folders for word in _words(os.path.basename(path)) if word in _SPLITS}
    splits = list(dict.fromkeys(named.values()))
    above_others = any(map(_subfolders, splits))
    if are_splits(map(os.path.basename, splits)) or (above_others and (len(splits) > 1 or len(folders) == 1)):
        training = next((named[word] for word in _TRAINING if word in named), splits[0])
        raise FewpixError(
            f"The folders in {root} ({', '.join(map(os.path.basename, splits))}) are parts of a data set, not classes. "
            f"Give one of them, such as {training}."
        )


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", name.lower())


def _some(names: list[str]) -> str:
    return ", ".join([*names[:_NAMED], *["…"] * (len(names) > _NAMED)])
