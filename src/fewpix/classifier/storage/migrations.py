"""Turning the JSON document of each earlier format into the next one's. The arrays stay as they are."""

from collections.abc import Callable
from typing import Any

Document = dict[str, Any]

_FORMAT_1_KEYS = {"lens": "normaliser", "views": "components", "guard": "novelty", "temperature": "logit_scale"}


def _map_records(item: Any, convert: Callable[[Document], Any]) -> Any:
    """JSON with every object in it converted, the innermost first."""
    if isinstance(item, list):
        return [_map_records(part, convert) for part in item]
    if isinstance(item, dict):
        return convert({key: _map_records(value, convert) for key, value in item.items()})
    return item


def _from_format_1(document: Document) -> Document:
    """Format 1 had one encoder, other names for four keys, and each array as `{"array": name}`."""

    def convert(record: Document) -> Any:
        if "array" in record:
            return record["array"]
        return {_FORMAT_1_KEYS.get(key, key): value for key, value in record.items()}

    model = _map_records(document["model"], convert)
    only_pass = {
        "encoder": document["encoder_name"],
        "revision": document["encoder_revision"],
        "preprocessing": document["preprocessing"],
        "int8": document.get("int8", False),
        # Where the final feature comes first, the classifier was fitted without the encoder's inner layers.
        "inner_layers": model["novelty"]["names"]["start"] > 0,
        "background": None,
        "close_up": False,
    }
    return document | {"model": model, "passes": [only_pass]}


# What format 3 added to each kind of record, which is known here by a key that only it has.
_ADDED_IN_FORMAT_3: dict[str, Document] = {
    "centre": {"unit_length": True},
    "trust": {"damping": None},
    "no_mean": {"support": None, "blanks": None, "anomaly": None},
    "least_margin": {"usual_similarity": 0.0, "nearness_weight": 0.0},
    "novelty": {"name_only": None, "tags": False},
    "close_up": {"bank": None, "queries": None},
    "confusions": {"accuracy_interval": None, "advice": None},
}


def _from_format_2(document: Document) -> Document:
    def convert(record: Document) -> Document:
        return record | {name: value for key in record for name, value in _ADDED_IN_FORMAT_3.get(key, {}).items()}

    converted = {part: _map_records(document[part], convert) for part in ("model", "passes", "report")}
    return document | converted | {"memory": None, "plain": None, "false_alarms": None}


def _from_format_3(document: Document) -> Document:
    exits = [each | {"ceiling": None} for each in document["model"]["exits"]]
    rendering = {"bands": [], "scales": [], "by_extremes": True}
    return document | {"model": document["model"] | {"exits": exits}, "drafts": [], "rendering": rendering}


def _from_format_4(document: Document) -> Document:
    def convert(record: Document) -> Document:
        return record | {"key_logit_scale": None} if "least_margin" in record else record

    return document | {part: _map_records(document[part], convert) for part in ("model", "drafts")}


def _from_format_5(document: Document) -> Document:
    passes = [each | {"bank": each["bank"] and each["bank"] | {"landmarks": None}} for each in document["passes"]]
    return document | {"passes": passes}


MIGRATIONS: dict[int, Callable[[Document], Document]] = {
    1: _from_format_1,
    2: _from_format_2,
    3: _from_format_3,
    4: _from_format_4,
    5: _from_format_5,
}
