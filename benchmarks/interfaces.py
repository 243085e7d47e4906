"""The same work through the command line, HTTP and Ray, on the set with the most test photos."""

import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

import fewpix
from benchmarks.data import table
from benchmarks.peers import Script
from benchmarks.timing import cold_cache, command, linked, seconds
from fewpix.jobs.bench import held_out_sample


def over_http(classifier, paths, clients):
    line = [sys.executable, "-m", "fewpix", "serve", classifier, "--port", "0"]
    with cold_cache(False), subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        address = re.search(r"http://\S+/", server.stderr.readline())[0]
        with httpx.Client(base_url=address, timeout=60, trust_env=False) as client, ThreadPoolExecutor(clients) as pool:
            replies = pool.map(lambda path: client.post("predict", files={"file": Path(path).read_bytes()}), paths)
            taken = seconds(lambda: [reply.raise_for_status() for reply in replies])
        server.terminate()
    return taken, None


def run(sets, draws):
    data, rows = max(sets, key=lambda each: len(each.test.photos)), []
    paths, examples = [photo.path for photo in held_out_sample(data, 2500).photos], data.train.draw(16, 0)
    seen, unseen = paths[::5], [path for i, path in enumerate(paths) if i % 5]

    def note(name, count, measured):
        taken, peak = measured
        rows.append([name, f"{taken:.2f}", f"{count / taken:.1f}" if count > 1 else "", f"{peak:.2f}" if peak else ""])

    with tempfile.TemporaryDirectory() as scratch:
        saved, output, folder = f"{scratch}/a.fewpix", f"{scratch}/labels.parquet", linked(unseen, f"{scratch}/photos")
        classifier = fewpix.fit(examples, unlabelled=seen, templates=data.templates)
        classifier.save(saved)
        note("`--help`", 0, command("--help"))
        with cold_cache(False):
            note("`predict`, one photo", 1, command("predict", saved, unseen[0]))
            note(f"`predict`, {len(unseen):,} photos", len(unseen), command("predict", saved, folder, "-o", output))
            note("The same, cached", len(unseen), command("predict", saved, folder, "-o", output))
            list(classifier.predict(unseen[0]))
            note("The same, cached, in Python", len(unseen), (seconds(lambda: list(classifier.predict(folder))), None))
        with cold_cache(False):
            note(
                "`predict --ray`, two workers",
                len(unseen),
                (command("predict", saved, folder, "-o", output, "--ray")[0], None),
            )
        for clients, some in ((1, unseen[::20]), (8, unseen[::3])):
            note(f"`POST /predict`, {clients} at once", len(some), over_http(saved, some, clients))
        for name in examples.classes:
            linked([photo.path for photo, own in examples.pairs() if own == name], f"{scratch}/examples/{name}")
        some = unseen[::2]
        with cold_cache(False):
            arguments = (linked(some, f"{scratch}/some"), "--examples", f"{scratch}/examples", "-o", output)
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
