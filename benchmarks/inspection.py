"""Good examples alone, beside AnomalyDINO; items that are missing; and what a few bad examples add."""

import tempfile

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score

import fewpix
from benchmarks import scenes
from benchmarks.data import Encoded, slashed, table
from benchmarks.timing import cold_cache, seconds
from fewpix.encoders.table import ENCODERS, SUBJECT_ENCODER
from fewpix.images.photo import Photo
from fewpix.parallel import batched, cores

PLAIN_CLASSES = ("good", "empty")
SIZE, TIMED = 448, 48
TRAYS = {"fixed": (10, 2), "loose": (70, 15)}  # by how many pixels and degrees one may lie off
WHOLE, LACKING = 30, 15  # test photos


class AnomalyDino:
    """Damm and others' method, without masking or rotations: each patch's cosine distance to the nearest good one."""

    def __init__(self):
        torch.set_num_threads(cores())
        name = f"hf-hub:{ENCODERS[SUBJECT_ENCODER].repository}"
        self.model = timm.create_model(name, pretrained=True, img_size=SIZE).eval()
        self.mean, self.deviation = (np.float32(self.model.pretrained_cfg[each]) for each in ("mean", "std"))

    def load(self, photo):
        pixels = np.asarray(Image.open(photo.path).convert("RGB").resize((SIZE, SIZE), Image.Resampling.BICUBIC))
        return torch.from_numpy((pixels / np.float32(255) - self.mean) / self.deviation).permute(2, 0, 1)

    @torch.inference_mode()
    def patches(self, photos):
        with torch.autocast("cpu", torch.bfloat16):
            batches = [
                self.model.forward_features(torch.stack(list(map(self.load, some)))) for some in batched(photos, 4)
            ]
        return torch.nn.functional.normalize(torch.cat(batches)[:, self.model.num_prefix_tokens :].float(), dim=-1)

    @torch.inference_mode()
    def scores(self, patches, good):
        bank = good.flatten(0, 1).T.bfloat16()
        distances = torch.stack([1 - (each.bfloat16() @ bank).max(1).values.float() for each in patches])
        return distances.topk(patches.shape[1] // 100).values.mean(1).numpy()


def of_class(data, label, shots, seed):
    return [row for row in data.draw(shots, seed) if data.train_labels[row] == label]


def flagged(classifier, data, plain):
    """The percentages of other photos and of plain ones that are marked unknown or given another class."""
    marked = np.array([row.unknown or row.label != data.classes[plain] for row in classifier.predict(data.test_photos)])
    return 100 * marked[data.test_labels != plain].mean(), 100 * marked[data.test_labels == plain].mean()


def good_alone(data, plain, peer, draws):
    bad, rows = data.test_labels != plain, []
    train, test = (
        peer.patches([data.photos[row] for row in np.flatnonzero(data.train_labels == plain)]),
        peer.patches(data.test_photos),
    )
    for shots in (4, 16):
        found = []
        for seed in range(draws if shots < len(train) else 1):
            chosen = of_class(data, plain, shots, seed)
            ours = fewpix.fit({data.classes[plain]: [data.photos[row] for row in chosen]})
            scores = [-row.familiarity for row in ours.predict(data.test_photos)]
            theirs = peer.scores(test, train[np.searchsorted(np.flatnonzero(data.train_labels == plain), chosen)])
            found.append([roc_auc_score(bad, theirs), roc_auc_score(bad, scores), *flagged(ours, data, plain)])
        means = np.mean(found, 0)
        rows.append([f"`{data.name}`", shots, slashed(means[:2], 3), slashed(means[2:], 0)])
    photos = data.test_photos[:TIMED]
    with cold_cache():
        list(ours.predict(data.photos[:2]))
        taken = seconds(lambda: peer.scores(peer.patches(photos), train)), seconds(lambda: list(ours.predict(photos)))
    rows[-1].append(f"{slashed([TIMED / each for each in taken])} = {taken[0] / taken[1]:.1f}×")
    return rows


def with_a_few_bad(data, plain):
    """Two examples of one other class, fitted afresh and by growing. The rest are kinds that no example shows."""
    good = {data.classes[plain]: [data.photos[row] for row in of_class(data, plain, 16, 0)]}
    other = next(label for label in range(len(data.classes)) if label != plain)
    bad = {data.classes[other]: [data.photos[row] for row in of_class(data, other, 2, 0)]}
    alone = fewpix.fit(good)
    fits = (
        alone,
        fewpix.fit(good | bad),
        fewpix.fit(good | bad, unlabelled=data.test_photos),
        fewpix.fit(bad, base=alone),
    )
    return [f"`{data.name}`", *(slashed(flagged(each, data, plain), 0) for each in fits)]


def missing_items(items, side, placing, peer):
    rng, bad, cells = np.random.default_rng(0), np.arange(WHOLE + LACKING) >= WHOLE, []
    with tempfile.TemporaryDirectory() as folder:
        frames = (scenes.tray(items, side, lacks_one, rng, *TRAYS[placing]) for lacks_one in [False] * 16 + list(bad))
        examples, test = np.split(list(map(Photo, scenes.saved(frames, f"{folder}/trays"))), [16])
        theirs = roc_auc_score(bad, peer.scores(peer.patches(test), peer.patches(examples)))
        for shots in (4, 16):
            rows = fewpix.fit({"good": list(examples[:shots])}).predict(list(test))
            scores = np.array([-row.familiarity for row in rows])
            cells.append(slashed([100 * np.mean(scores[each] > 0) for each in (bad, ~bad)], 0))
    return [f"{side} pixels, {placing}", slashed([theirs, roc_auc_score(bad, scores)], 2), *cells]


def run(sets, draws):
    encoded = [Encoded.of(data) for data in sets if set(data.train.classes) & set(PLAIN_CLASSES)]
    plains = [next(i for i, name in enumerate(data.classes) if name in PLAIN_CLASSES) for data in encoded]
    peer = AnomalyDino()
    rows = [row for pair in zip(encoded, plains, strict=True) for row in good_alone(*pair, peer, draws)]
    headings = ["Set", "Shots", "AUROC, peer / fewpix", "Caught / false alarms, %", "Photos a second, peer / fewpix"]
    table("Good examples alone", headings, rows)
    rows = [with_a_few_bad(*pair) for pair in zip(encoded, plains, strict=True)]
    headings = ["Set", "16 good", "And 2 bad", "Through `label`", "By `--from`"]
    table("Caught / false alarms, %", headings, rows)
    items = next((data for data in sets if data.name == "trash"), sets[0]).train.draw(3, 0).photos[::3][:6]
    rows = [missing_items(items, side, placing, peer) for side in (120, 40) for placing in TRAYS]
    headings = ["Items and tray", "AUROC from 16, peer / fewpix", "Caught / false alarms from 4, %", "From 16"]
    table("One of six items is missing", headings, rows)
