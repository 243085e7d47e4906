"""Whether descriptions help IDEA and T-IDEA: paired with Tip-Adapter and Tip-Adapter-F, on CLIP RN50."""

from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.data import table
from fewpix.classifier.naming import TEMPLATES, Wording
from fewpix.classifier.tasks import FitOptions, build_task
from fewpix.datasets.descriptions import read_descriptions
from fewpix.datasets.labelled import Labelled
from fewpix.encoders.extractor import open_extractor
from fewpix.files import cache_folder
from fewpix.methods import METHODS
from fewpix.methods.task import Rows
from fewpix.research.bench import held_out_sample
from fewpix.research.describe import describe
from fewpix.research.describe.local import LocalModel
from fewpix.research.describe.questions import QUESTIONS

ENCODER = "clip-rn50"
MODELS = {"500M": "HuggingFaceTB/SmolVLM-500M-Instruct", "256M": "HuggingFaceTB/SmolVLM-256M-Instruct"}
SHOTS = (1, 2, 4, 8, 16)
SEEDS = (1, 2, 3)
CLASS_STEPS = {"eurosat": 1, "trash": 1, "oxford_flowers": 6}  # every nth class, as describing is slow
TEST_SIZE = 2000
RESAMPLES = 1000


def some_classes(data):
    names = data.train.classes[:: CLASS_STEPS[data.name]]
    splits = {
        split: Labelled.of((pair for pair in getattr(data, split).pairs() if pair[1] in names), names)
        for split in ("train", "validation", "test")
    }
    return replace(data, **splits)


def described(data, model):
    """Every photo that any draw holds. They are kept in the cache, and a second run resumes."""
    drawn = {pair: None for draw in product(SHOTS, SEEDS) for pair in data.train.draw(*draw).pairs()}
    folder = cache_folder() / "benchmarks" / "descriptions" / model / data.name
    question = data.name if data.name in QUESTIONS else "general"
    examples = Labelled.of(drawn, data.train.classes)
    describe(examples, data.images, folder, LocalModel(MODELS[model]), question=question, encoder=ENCODER)
    return read_descriptions(folder)


def as_bench_chooses(method, task, test):
    """Whether each test photo is right. Settings come from the validation split, or else from the examples."""
    return METHODS[method].fit(task).head.scores(test.values).argmax(1) == test.labels


def chosen_on_many(method, task, test):
    """Each half of the test photos is scored with the settings that do best on the other."""
    right, first = np.empty(len(test.labels), bool), np.arange(len(test.labels)) % 2 == 0
    for half in (first, ~first):
        chosen_on, scored = (Rows(test.values[rows], test.labels[rows]) for rows in (half, ~half))
        right[~half] = as_bench_chooses(method, replace(task, validation=chosen_on), scored)
    return right


# The baseline, the method that reads descriptions, how settings are chosen, and whose descriptions they are.
COMPARISONS = {
    "`idea`, 256M": ("tip", "idea", as_bench_chooses, "256M"),
    "`idea`, 500M": ("tip", "idea", as_bench_chooses, "500M"),
    "`idea`, 256M, ample validation": ("tip", "idea", chosen_on_many, "256M"),
    "`idea`, 500M, ample validation": ("tip", "idea", chosen_on_many, "500M"),
    "`idea`, names, ample validation": ("tip", "idea", chosen_on_many, "names"),
    "`t-idea`, 256M": ("tip-f", "t-idea", as_bench_chooses, "256M"),
    "`t-idea`, 500M": ("tip-f", "t-idea", as_bench_chooses, "500M"),
}


def measure(data, descriptions, shots, seed, comparisons):
    """For each comparison, `(2, photos)`: whether the baseline and the other method are right."""
    extractor, examples = open_extractor(ENCODER), data.train.draw(shots, seed)
    test, validation = (
        Rows(extractor.images(part.photos).astype(np.float32), np.array(part.labels)) if part.photos else None
        for part in (held_out_sample(data, TEST_SIZE), data.validation)
    )
    options = FitOptions(METHODS["tip"], wording=Wording(data.templates or TEMPLATES), seed=seed)
    task = build_task(extractor, examples, extractor.images(examples.photos), options, validation=validation)
    texts = {model: extractor.main.texts(each.of(examples)) for model, each in descriptions.items()}
    texts["names"] = task.text[task.labels]
    baselines = {(name, choose): choose(name, task, test) for name, choose in {each[::2] for each in comparisons}}
    return [
        [baselines[baseline, choose], choose(method, replace(task, descriptions=texts[source]), test)]
        for baseline, method, choose, source in comparisons
    ]


def resampled_means(gains, rng):
    """Of `(shots, seeds, photos)`, by a bootstrap over each shot count's draws and over the test photos."""
    shots, seeds, photos = gains.shape
    of_photos = rng.multinomial(photos, np.full(photos, 1 / photos), RESAMPLES) / photos
    of_seeds = rng.multinomial(seeds - 1, np.full(seeds, 1 / seeds), (RESAMPLES, shots)) / (seeds - 1)  # for few seeds
    return np.einsum("ksr,rks->r", gains @ of_photos.T, of_seeds) / shots


def with_interval(gains_of_sets):
    rng = np.random.default_rng(0)
    spread = np.mean([resampled_means(gains, rng) for gains in gains_of_sets], axis=0).std()
    return f"{100 * np.mean([gains.mean() for gains in gains_of_sets]):+.1f} ± {196 * spread:.1f}"


def report(right, titles):
    """`right` has, for each set, `(shots, seeds, comparisons, 2, photos)`."""
    rows = []
    for number, title in enumerate(titles):
        gains = [each[:, :, number, 1].astype(float) - each[:, :, number, 0] for each in right.values()]
        by_shots = [with_interval([each[[place]] for each in gains]) for place in range(len(SHOTS))]
        rows.append([title, *by_shots, *(with_interval([each]) for each in gains), with_interval(gains)])
    headings = ["", *(f"{shots}-shot" for shots in SHOTS), *(f"`{name}`" for name in right), "All"]
    table("Points over Tip-Adapter or Tip-Adapter-F, with 95% intervals", headings, rows)
    rows = [
        [f"`{name}`", title, *(f"{100 * share:.1f}" for share in each[:, :, number, 0].mean((1, 2)))]
        for name, each in right.items()
        for number, title in ((0, "`tip`"), (-1, "`tip-f`"))
    ]
    table("The baselines' accuracy", ["Set", "Method", *headings[1 : len(SHOTS) + 1]], rows)


def run(sets, _):
    right = {}
    for data in (some_classes(each) for each in sets if each.name in CLASS_STEPS):
        descriptions, comparisons = {model: described(data, model) for model in MODELS}, COMPARISONS.values()
        right[data.name] = np.array([[measure(data, descriptions, k, s, comparisons) for s in SEEDS] for k in SHOTS])
    if right:
        report(right, COMPARISONS)
