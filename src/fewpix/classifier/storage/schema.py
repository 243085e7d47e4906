"""The classifier file's schema. The keys here are the format: to change one, raise `FORMAT` and add a migration."""

from fewpix.classifier.drafts import Draft
from fewpix.classifier.memory import Memory
from fewpix.classifier.naming import Wording
from fewpix.classifier.report import Report
from fewpix.classifier.storage.fields import Fixed, Many, Nullable, Plain, Record, Tensor
from fewpix.encoders.anomaly import PatchBank
from fewpix.encoders.landmarks import Landmarks
from fewpix.encoders.passes import PassSpec
from fewpix.encoders.patch_names import Queries
from fewpix.encoders.subject import Background
from fewpix.heads.exits import Exit
from fewpix.heads.head import Adapter, Component, Damping, Head, Kernel, Normaliser, Prior
from fewpix.heads.model import Model
from fewpix.heads.name_only import NameOnly
from fewpix.heads.novelty import AnomalyTest, NoveltyDetector
from fewpix.images.rendering import Rendering, Scale

FORMAT = 6

BOOLEAN, INTEGER, NUMBER, TEXT, OBJECT = Plain(bool), Plain(int), Plain(float), Plain(str), Plain(dict)
ARRAY = Tensor()

NORMALISER = Record(
    Normaliser,
    {"start": INTEGER, "stop": INTEGER, "centre": Nullable(ARRAY), "scale": Nullable(ARRAY), "unit_length": BOOLEAN},
)
COMPONENT = Record(Component, {"normaliser": NORMALISER, "keys": ARRAY, "weight": NUMBER})
KERNEL = Record(
    Kernel, {"components": Many(COMPONENT), "sharpness": NUMBER, "values": ARRAY, "key_means": Nullable(ARRAY)}
)
ADAPTER = Record(Adapter, {"down": ARRAY, "up": ARRAY, "ratio": NUMBER})
DAMPING = Record(Damping, {"weight": ARRAY, "bias": NUMBER, "least": NUMBER})
PRIOR = Record(
    Prior,
    {
        "start": INTEGER,
        "stop": INTEGER,
        "weight": ARRAY,
        "bias": Nullable(ARRAY),
        "normalise": BOOLEAN,
        "adapter": Nullable(ADAPTER),
        "trust": Nullable(ARRAY),
        "slope": NUMBER,
        "damping": Nullable(DAMPING),
    },
)
HEAD = Record(Head, {"width": INTEGER, "prior": Nullable(PRIOR), "kernels": Many(KERNEL)})
ANOMALY_TEST = Record(AnomalyTest, {"column": INTEGER, "is_plain": ARRAY, "threshold": NUMBER, "lead": NUMBER})
NOVELTY = Record(
    NoveltyDetector,
    {
        "head": Nullable(HEAD),
        "names": PRIOR,
        "means": Many(COMPONENT),
        "no_mean": Nullable(ARRAY),
        "threshold": NUMBER,
        "support": Nullable(ARRAY),
        "blanks": Nullable(PRIOR),
        "anomaly": Nullable(ANOMALY_TEST),
    },
)
NAME_ONLY = Record(
    NameOnly,
    {
        "names": PRIOR,
        "rival_names": PRIOR,
        "means": Many(COMPONENT),
        "distance_weight": NUMBER,
        "bias": NUMBER,
        "novelty": NOVELTY,
        "order": ARRAY,
        "anomaly": Nullable(ANOMALY_TEST),
    },
)
EXIT = Record(
    Exit,
    {
        "width": INTEGER,
        "kernel": KERNEL,
        "logit_scale": NUMBER,
        "least_margin": NUMBER,
        "least_familiarity": NUMBER,
        "least_similarity": NUMBER,
        "most_deviation": NUMBER,
        "usual_similarity": NUMBER,
        "nearness_weight": NUMBER,
        "ceiling": Nullable(Fixed(NUMBER, NUMBER)),
        "key_logit_scale": Nullable(NUMBER),
    },
)
MODEL = Record(
    Model,
    {
        "head": HEAD,
        "logit_scale": NUMBER,
        "novelty": NOVELTY,
        "exits": Many(EXIT),
        "name_only": Nullable(NAME_ONLY),
        "tags": BOOLEAN,
    },
)
BACKGROUND = Record(Background, {"centroids": ARRAY, "spread": NUMBER, "full_prominence": NUMBER})
LANDMARKS = Record(Landmarks, {"tokens": ARRAY, "expected": ARRAY})
BANK = Record(PatchBank, {"centroids": ARRAY, "landmarks": Nullable(LANDMARKS)})
QUERIES = Record(Queries, {"names": Many(TEXT), "directions": ARRAY})
PASS = Record(
    PassSpec,
    {
        "encoder": TEXT,
        "revision": TEXT,
        "preprocessing": OBJECT,
        "int8": BOOLEAN,
        "inner_layers": BOOLEAN,
        "background": Nullable(BACKGROUND),
        "close_up": BOOLEAN,
        "bank": Nullable(BANK),
        "queries": Nullable(QUERIES),
    },
)
DRAFT = Record(Draft, {"spec": PASS, "exit": EXIT})
SCALE = Record(Scale, {"kind": TEXT, "low": NUMBER, "high": NUMBER})
RENDERING = Record(Rendering, {"bands": Many(INTEGER), "scales": Many(SCALE), "by_extremes": BOOLEAN})
WORDING = Record(Wording, {"templates": Many(TEXT), "sentences": OBJECT})
REPORT = Record(
    Report,
    {
        "counts": Many(INTEGER, list),
        "accuracy": Nullable(NUMBER),
        "accuracy_interval": Nullable(Fixed(NUMBER, NUMBER)),
        "advice": Nullable(TEXT),
        "held_out": INTEGER,
        "confusions": Many(Fixed(TEXT, TEXT, INTEGER), list),
        "mislabelled": Many(Fixed(TEXT, TEXT, TEXT), list),
        "duplicates": Many(Fixed(TEXT, TEXT), list),
        "unreadable": Many(Fixed(TEXT, TEXT), list),
        "unlabelled": INTEGER,
        "saving": NUMBER,
    },
)
MEMORY = Record(
    Memory,
    {"paths": Many(TEXT, list), "pictures": Many(TEXT, list), "features": ARRAY, "times": ARRAY, "labels": ARRAY},
)
CLASSIFIER = Record(
    dict,
    {
        "model": MODEL,
        "classes": Many(TEXT, list),
        "passes": Many(PASS),
        "method": TEXT,
        "settings": OBJECT,
        "wording": WORDING,
        "examples": Many(Fixed(TEXT, INTEGER), list),
        "report": REPORT,
        "memory": Nullable(MEMORY),
        "plain": Nullable(TEXT),
        "false_alarms": Nullable(NUMBER),
        "drafts": Many(DRAFT),
        "rendering": RENDERING,
    },
)
