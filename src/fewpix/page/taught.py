"""What a person has taught the page. It follows from a list of changes, which docs/formats.md describes."""

from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Literal

from fewpix.datasets.classes import key, tidy
from fewpix.errors import counted

Change = dict[str, Any]
Names = tuple[str, ...]
Job = Literal["classes", "good", "tags"]
_GOOD_NAMES = ("good", "ok", "okay", "normal", "pass", "empty", "free")
_MOST_ACCEPTED, _LEAST_ACCEPTED = 200, 4  # in all, and for each class


@dataclass(frozen=True)
class Label:
    names: Names  # none for a photo of no class
    lacks: frozenset[str] = frozenset()  # the tags that it is known not to have
    accepted: bool = False  # whether the classifier had said so already


@dataclass(frozen=True)
class AuditState:
    """A folder's labels as they were when the sample was drawn, and the answers so far."""

    rows: list[tuple[Names, float, bool]]  # each with its confidence, and whether it was unknown
    sample: dict[str, int]  # each drawn photo's id and row
    checks: dict[str, Names] = field(default_factory=dict)  # by picture


@dataclass
class Taught:
    job: Job = "classes"
    sentences: dict[str, str] = field(default_factory=dict)  # for each class, in order; perhaps empty
    labels: dict[str, Label] = field(default_factory=dict)  # by picture
    audits: dict[str, AuditState] = field(default_factory=dict)  # by folder
    chosen_good: str | None = None
    from_audits: frozenset[str] = frozenset()  # classes that only an audit's answers have named
    _spellings: dict[str, str] = field(default_factory=dict, compare=False)

    @property
    def classes(self) -> list[str]:
        return list(self.sentences)

    @property
    def good(self) -> str | None:
        """The class of which everything else is a departure: as chosen, or by its name, or else the first."""
        if self.job != "good":
            return None
        named = (name for name in self.sentences if key(name) in _GOOD_NAMES)
        return self.find(self.chosen_good or "") or next(chain(named, self.sentences), None)

    @property
    def none(self) -> str:
        """What a label without any class is called."""
        return "no tags" if self.job == "tags" else f"not {self.good}" if self.good else "no class"

    @property
    def telling_labels(self) -> dict[str, Label]:
        """Every example and correction, but only the first labels that were accepted: more would just slow the fit."""
        room, counts = max(_MOST_ACCEPTED // max(len(self.sentences), 1), _LEAST_ACCEPTED), Counter[Names]()
        telling = {}
        for picture, label in self.labels.items():
            counts[label.names[:1]] += label.accepted
            if (label.names or self.job == "tags") and (not label.accepted or counts[label.names[:1]] <= room):
                telling[picture] = label
        return telling

    def find(self, name: str) -> str | None:
        return self._spellings.get(key(name))

    def add(self, name: str) -> str:
        """The class's own spelling."""
        self.sentences.setdefault(own := self._spellings.setdefault(key(name), tidy(name)), "")
        return own

    def copy(self) -> "Taught":
        tables: dict[str, Any] = {name: dict(each) for name, each in vars(self).items() if isinstance(each, dict)}
        return replace(self, **tables)

    def apply(self, change: Change) -> None:
        """A change to a class that is not there, as after a start with other examples, does nothing."""
        match change:
            case {"do": "job", "job": job}:
                self.job, self.chosen_good = job, change.get("good") or self.chosen_good
            case {"do": "class", "name": name}:
                self.add(name)
            case {"do": "edit", "name": name, "to": to, "sentence": sentence} if own := self.find(name):
                self._edit(own, to, sentence)
            case {"do": "remove", "name": name} if own := self.find(name):
                self._remove(own)
            case {"do": "label", "labels": labels}:
                accepted = set(change.get("accepted", ()))
                for picture, names in labels.items():
                    self.label(picture, names, change.get("whole", False), picture in accepted)
            case {"do": "unlabel", "pictures": pictures}:
                for picture in pictures:
                    self.labels.pop(picture, None)
            case {"do": "audit", "folder": folder, "rows": rows, "sample": sample}:
                rows = [(tuple(names), confidence, unknown) for names, confidence, unknown in rows]
                self.audits[folder] = AuditState(rows, sample)
            case {"do": "check", "labels": labels, "folder": folder} if audit := self.audits.get(folder):
                before = set(self.sentences)
                checks = {picture: tuple(map(self.add, names)) for picture, names in labels.items()}
                self.from_audits |= self.sentences.keys() - before
                self.audits[folder] = replace(audit, checks=audit.checks | checks)

    def label(self, picture: str, names: list[str], whole: bool = False, accepted: bool = False) -> None:
        """Unless they are the `whole` list, tags add to those that the picture has."""
        has, lacks = tuple(map(self.add, names)), frozenset[str]()
        if self.job == "tags" and whole:
            lacks = frozenset(self.sentences)
        elif self.job == "tags" and (before := self.labels.get(picture)):
            has, lacks = before.names + has, before.lacks
        self.labels[picture] = Label(tuple(dict.fromkeys(has)), lacks - set(has), accepted)

    def _edit(self, name: str, to: str, sentence: str) -> None:
        """Renaming a class to another's name merges the two."""
        self.from_audits -= {name}
        if name == self.good:
            self.chosen_good = to
        if (other := self.find(to)) and other != name:
            del self.sentences[name]
            to, self.sentences[other] = other, self.sentences[other] or tidy(sentence)
        else:
            to = tidy(to)
            pairs = ((to, tidy(sentence)) if each == name else (each, its) for each, its in self.sentences.items())
            self.sentences = dict(pairs)
        self._spellings = {key(each): each for each in self.sentences}

        def renamed(names: Names) -> Names:
            return tuple(dict.fromkeys(to if each == name else each for each in names))

        for picture, label in self.labels.items():
            names = renamed(label.names)
            self.labels[picture] = replace(label, names=names, lacks=frozenset(renamed((*label.lacks,))) - set(names))
        for folder, audit in self.audits.items():
            rows = [(renamed(names), confidence, unknown) for names, confidence, unknown in audit.rows]
            checks = {picture: renamed(names) for picture, names in audit.checks.items()}
            self.audits[folder] = replace(audit, rows=rows, checks=checks)

    def _remove(self, name: str) -> None:
        del self.sentences[name], self._spellings[key(name)]
        self.from_audits -= {name}
        for picture, label in list(self.labels.items()):
            left = replace(label, names=tuple(each for each in label.names if each != name), lacks=label.lacks - {name})
            if left.names or left.lacks or not label.names:
                self.labels[picture] = left
            else:
                del self.labels[picture]


def in_words(change: Change) -> str:
    """To follow "Undid" or "Redid"."""
    match change:
        case {"do": "label" | "check", "labels": labels}:
            first, *others = {", ".join(names) or "none" for names in labels.values()} or {""}
            verb = "checking" if change["do"] == "check" else "labelling"
            return f"{verb} {counted(len(labels), 'photo')}" + ("" if others else f" as {first}")
        case {"do": "unlabel", "pictures": pictures}:
            return f"removing {counted(len(pictures), 'label')}"
        case {"do": "class" | "edit" | "remove", "name": name}:
            verb = {"class": "adding", "edit": "changing", "remove": "removing"}[change["do"]]
            return f"{verb} the class {name}"
    return "starting an audit" if change["do"] == "audit" else "changing the job"
