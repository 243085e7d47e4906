"""Build an image classifier from a few examples or class names, and label folders of photos.

birds = fewpix.fit("examples/")
for row in birds.predict("photos/"):
    print(row.path, row.label, row.confidence)
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# These libraries report usage unless told otherwise before their first import. Child processes inherit this.
TELEMETRY_OFF = {
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}
os.environ.update(TELEMETRY_OFF)
# NumPy and SciPy each bring an OpenBLAS, whose idle threads spin against the other's. That doubles a fit's time.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "8")

if TYPE_CHECKING:
    from fewpix.auditing.audit import Audit, audit, audit_sample
    from fewpix.auditing.correcting import correct
    from fewpix.classifier.classifier import Classifier, load
    from fewpix.classifier.embedding import embed
    from fewpix.classifier.evaluation import Evaluation
    from fewpix.classifier.fitting import fit
    from fewpix.classifier.rows import Row
    from fewpix.classifier.suggest import suggest
    from fewpix.classifier.tag_evaluation import TagEvaluation
    from fewpix.datasets.table import Sheet
    from fewpix.errors import FewpixError

__version__ = "0.6.0"
__all__ = [
    "Audit",
    "Classifier",
    "Evaluation",
    "FewpixError",
    "Row",
    "Sheet",
    "TagEvaluation",
    "audit",
    "audit_sample",
    "correct",
    "embed",
    "fit",
    "load",
    "suggest",
]

_HOMES = {
    "Audit": "auditing.audit",
    "Classifier": "classifier.classifier",
    "Evaluation": "classifier.evaluation",
    "FewpixError": "errors",
    "Row": "classifier.rows",
    "Sheet": "datasets.table",
    "TagEvaluation": "classifier.tag_evaluation",
    "audit": "auditing.audit",
    "audit_sample": "auditing.audit",
    "correct": "auditing.correcting",
    "embed": "classifier.embedding",
    "fit": "classifier.fitting",
    "load": "classifier.classifier",
    "suggest": "classifier.suggest",
}


def __getattr__(name: str) -> Any:
    """Import on first use, which keeps `fewpix --help` quick."""
    if name not in _HOMES:
        raise AttributeError(f"module 'fewpix' has no attribute '{name}'")
    return getattr(import_module(f"fewpix.{_HOMES[name]}"), name)
