"""The same work through the command line, HTTP and Ray, on the set with the most test photos."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import fewpix
from benchmarks.data import table
from benchmarks.peers import Script
from benchmarks.timing import cold_cache, command, copied, seconds
from fewpix.research.bench import held_out_sample
from tests.serving import serving


def over_http(classifier, paths, clients):
    home = Path(classifier).parent
    with cold_cache(), serving(classifier, cwd=home) as client, ThreadPoolExecutor(clients) as pool:
        replies = pool.map(lambda path: client.post("predict", files={"file": Path(path).read_bytes()}), paths)
        return seconds(lambda: [reply.raise_for_status() for reply in replies]), None


def corrections(paths, examples, scratch):
    """The median seconds from a correction until the page has relabelled every photo, and to list a screenful."""
    folder = copied(paths, f"{scratch}/page{len(paths)}")
    with serving("--examples", examples, "--project", f"{folder}-project", cwd=folder) as client:

        def settle():
            while client.get("/page/state").json()["busy"]:
                time.sleep(0.05)

        def screenful():
            return client.get("/page/photos", params={"listing": "review"}).json()["photos"]

        def correct(photo):
            client.post("/page/label", json={"name": photo["label"], "ids": [photo["id"]]}).raise_for_status()
            settle()

        client.post("/page/open", json={"id": client.get("/page/folders").json()["id"]})
        settle()
        return median(seconds(partial(correct, screenful()[0])) for _ in range(3)), seconds(screenful)


def run(sets, draws):
    data, rows = max(sets, key=lambda each: len(each.test.photos)), []
    paths, examples = [photo.path for photo in held_out_sample(data, 2500).photos], data.train.draw(16, 0)
    seen, unseen = paths[::5], [path for i, path in enumerate(paths) if i % 5]

    def note(name, count, measured):
        taken, peak = measured
        rows.append([name, f"{taken:.2f}", f"{count / taken:.1f}" if count > 1 else "", f"{peak:.2f}" if peak else ""])

    with tempfile.TemporaryDirectory() as scratch:
        saved, output, folder = f"{scratch}/a.fewpix", f"{scratch}/labels.parquet", copied(unseen, f"{scratch}/photos")
        classifier = fewpix.fit(examples, unlabelled=seen, templates=data.templates)
        classifier.save(saved)
        note("`--help`", 0, command("--help"))
        with cold_cache():
            note("`predict`, one photo", 1, command("predict", saved, unseen[0]))
            note(f"`predict`, {len(unseen):,} photos", len(unseen), command("predict", saved, folder, "-o", output))
            note("The same, cached", len(unseen), command("predict", saved, folder, "-o", output))
            list(classifier.predict(unseen[0]))
            note("The same, cached, in Python", len(unseen), (seconds(lambda: list(classifier.predict(folder))), None))
        with cold_cache():
            note(
                "`predict --ray`, two workers",
                len(unseen),
                (command("predict", saved, folder, "-o", output, "--ray")[0], None),
            )
        for clients, some in ((1, unseen[::20]), (8, unseen[::3])):
            note(f"`POST /predict`, {clients} at once", len(some), over_http(saved, some, clients))
        for name in examples.classes:
            copied([photo.path for photo, own in examples.pairs() if own == name], f"{scratch}/examples/{name}")
        for count in (5000, 50_000):
            refit, listing = corrections(seen * (count // len(seen)), f"{scratch}/examples", scratch)
            note(f"The page: a correction, {count:,} photos", 0, (refit, None))
        note("The page: a screenful of those", 0, (listing, None))
        some = unseen[::2]
        with cold_cache():
            arguments = (copied(some, f"{scratch}/some"), "--examples", f"{scratch}/examples", "-o", output)
            note(
                f"`label`, {len(some):,} photos and {len(examples.photos)} examples",
                len(some),
                command("label", *arguments),
            )
        peer = Script()
        peer.openvino(some[:2])
        taken = seconds(lambda: peer.openvino([photo.path for photo in examples.photos] + some))
        note("The OpenVINO peer on the same, already loaded", len(some), (taken, None))
    table(f"Interfaces, on {data.name}", ["Job", "Seconds", "Photos a second", "Peak GB"], rows)
