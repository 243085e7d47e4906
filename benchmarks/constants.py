"""Whether the constants carry over: each set is scored with those that did best on the other sets."""

from dataclasses import replace
from itertools import product
from unittest import mock

import numpy as np

from benchmarks.accuracy import script
from benchmarks.data import SHOTS, Encoded, balanced_accuracy, by_kind, sample, slashed, table
from fewpix.classifier.choosing import Chooser
from fewpix.classifier.tasks import FitOptions
from fewpix.encoders import subject, survey
from fewpix.encoders.extractor import Extractor
from fewpix.methods import auto

INDUCTIVE = {"softness": (0.2, 0.3, 0.45), "slope": (0, 0.05, 0.1), "sharpness": (0.5, 1)}
UNLABELLED = {"unlabelled_noise": (0.1, 0.33, 1), "pseudo_label_temperature": (0.03, 0.05, 0.08), "rounds": (6, 10)}
SUBJECT = {"subject_share": (0.5, 0.8, 0.95)}
# One at a time, since each needs the subject's features made again. The first leaves all as shipped.
SURVEY = [(survey, "_KEPT_SHARE", share) for share in (survey._KEPT_SHARE, 0.7, 0.95)]
SURVEY += [(survey, "_MATCHED_SHARE", share) for share in (0.1, 0.4)]
SURVEY += [(subject, "_POOLING_TEMPERATURE", temperature) for temperature in (0.25, 0.7)]


def choices_in(grid):
    """The shipped constants come first."""
    others = (replace(auto.CONSTANTS, **dict(zip(grid, values, strict=True))) for values in product(*grid.values()))
    return list(dict.fromkeys([auto.CONSTANTS, *others]))


def errors(data, draws, constants, unlabelled):
    def error(shots, seed):
        task = data.task(data.draw(shots, seed), sample(data.test, len(data.classes), seed) if unlabelled else None)
        return 100 - balanced_accuracy(auto.fit(task, constants).head.scores(data.test).argmax(1), data.test_labels)

    return [np.mean([error(shots, seed) for seed in range(draws)]) for shots in SHOTS]


def with_each_survey(data):
    """The set with its subject's features, for each entry of `SURVEY`. There is no close-up."""
    chooser = Chooser(data.extractor.passes[0], data.examples([]), data.test_photos, FitOptions())
    extractor = Extractor(chooser.choose().passes[:2])
    encoder, section = extractor.passes[0].encoder, extractor.layout.sections[0]
    photos, count = data.photos + data.test_photos, len(data.photos)
    grids = [output.patches for output in encoder.with_patches(photos, subject.DEPTHS)]
    surveyed = [grids[count + data.test_photos.index(photo)] for photo in chooser.survey(encoder)[0]]
    features = extractor.images(photos)
    for change in SURVEY:
        with mock.patch.object(*change):
            background = survey.survey_patches(surveyed, np.arange(len(surveyed))).background
            pooled = [subject.locate(each, background).features for each in grids]
        features[:, section.final.stop : section.box.start] = pooled
        yield replace(data, extractor=extractor, train=features[:count], test=features[count:])


def ratios(title, tried, baseline):
    """`tried` holds errors by choice, set and shot count; `baseline` the script's by set and shot count."""
    left_out = []
    for i in range(len(baseline)):
        relative = np.delete(tried, i, 1).sum(1) / np.delete(baseline, i, 0).sum(0)
        left_out.append(tried[relative.mean(1).argmin(), i])
    figures = (slashed(baseline.sum(0) / np.sum(each, 0), 2) for each in (tried[0], left_out))
    return [title, len(tried), *figures], left_out


def run(sets, draws):
    rows = []
    for kind, some in by_kind(sets).items():
        encoded = [Encoded.of(data) for data in some]
        baseline = 100 - np.array([[script(data, shots, draws) for shots in SHOTS] for data in encoded])
        if kind == "Field":
            tried = [
                [
                    errors(variant, draws, each, True)
                    for variant in with_each_survey(data)
                    for each in choices_in(SUBJECT)
                ]
                for data in encoded
            ]
            row, left_out = ratios("Field sets: the subject's", np.swapaxes(tried, 0, 1), baseline)
            rows.append(row)
            scores = [slashed(100 - each) for each in left_out]
            table("Accuracy with the set left out", [f"`{data.name}`" for data in encoded], [scores])
            continue
        for title, grid in (("Tidy sets: the kernel's", INDUCTIVE), ("Tidy sets: self-training's", UNLABELLED)):
            tried = [[errors(data, draws, each, grid is UNLABELLED) for data in encoded] for each in choices_in(grid)]
            rows.append(ratios(title, np.array(tried), baseline)[0])
    table("Error ratio at 1 / 4 / 16 shots", ["Constants", "Choices", "As shipped", "Set left out"], rows)
