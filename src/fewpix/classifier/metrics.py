"""The measures that an evaluation reports."""

from typing import Any

import numpy as np

from fewpix.arrays import Array
from fewpix.classifier.rows import Row
from fewpix.intervals import Figure, share

_RECALLS = np.arange(1, 21) / 20
_CONFIDENCE_EDGES = (0.0, 0.5, 0.7, 0.9, 0.99, 1.0)


def balanced_accuracy(confusion: Array) -> Figure:
    """The mean recall. Small classes weigh as much as large ones, so it rests on fewer photos in effect."""
    counts = confusion.sum(1)
    present = counts > 0
    recall = float((confusion.diagonal()[present] / counts[present]).mean())
    photos = float(present.sum() ** 2 / (1 / counts[present]).sum())
    return Figure(recall, *share(recall * photos, photos).interval)


def of_class(true: Array, given: Array, probabilities: Array) -> dict[str, Any]:
    """From which photos are of a class, and which were given it. A figure with nothing to count is `None`."""
    right, count, labelled = int((true & given).sum()), int(true.sum()), int(given.sum())
    return {
        "count": count,
        "recall": right / count if count else None,
        "recall_interval": share(right, count).interval if count else None,
        "precision": right / labelled if labelled else None,
        "precision_interval": share(right, labelled).interval if labelled else None,
        "f1": 2 * right / (count + labelled) if count + labelled else None,
        **_precision_against_recall(true, probabilities),
    }


def _precision_against_recall(true: Array, probabilities: Array) -> dict[str, Any]:
    """For one class: at each twentieth of recall, the best precision that a cut on its probability gives."""
    from sklearn.metrics import precision_recall_curve

    if not true.any():
        return {"average_precision": None, "precision_recall": []}
    precision, recall, cuts = precision_recall_curve(true, probabilities)
    best = [int(np.where(recall[:-1] >= wanted - 1e-9, precision[:-1], -1).argmax()) for wanted in _RECALLS]
    curve = [
        {"recall": float(wanted), "precision": float(precision[i]), "cut": round(float(cuts[i]), 6)}
        for wanted, i in zip(_RECALLS, best, strict=True)
    ]
    return {"average_precision": float(-np.diff(recall) @ precision[:-1]), "precision_recall": curve}


def reliability(confidence: Array, right: Array) -> list[dict[str, Any]]:
    """For each band of confidence that has photos: how many, their mean confidence, and the share that is right."""
    bands = np.digitize(confidence, _CONFIDENCE_EDGES[1:-1])
    return [
        {
            "from": _CONFIDENCE_EDGES[band],
            "to": _CONFIDENCE_EDGES[band + 1],
            "count": int((bands == band).sum()),
            "confidence": float(confidence[bands == band].mean()),
            "accuracy": float(right[bands == band].mean()),
        }
        for band in np.unique(bands).tolist()
    ]


def detection(known: list[Row], strangers: list[Row]) -> dict[str, Any]:
    from sklearn.metrics import roc_auc_score

    caught, alarms = (share(sum(bool(row.unknown) for row in rows), len(rows)) for rows in (strangers, known))
    is_known = np.arange(len(known) + len(strangers)) < len(known)
    return {
        "count": len(strangers),
        "auroc": float(roc_auc_score(is_known, [row.familiarity for row in known + strangers])),
        "caught": caught.estimate,
        "caught_interval": caught.interval,
        "false_alarms": alarms.estimate,
        "false_alarms_interval": alarms.interval,
    }
