"""The same work through the command line, HTTP and Ray, on the set with the most test photos."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fewpix
from benchmarks.data import table
from benchmarks.peers import Script
from benchmarks.speed import fastest_peer
from benchmarks.timing import cold_cache, command, copied, seconds
from fewpix.research.bench import held_out_sample
from tests.serving import serving

SMALL_FOLDER = 1000
PEERS_SAMPLE = 300  # photos, before and after each command


def over_http(classifier, paths, clients):
    home = Path(classifier).parent
    with cold_cache(), serving(classifier, cwd=home) as client, ThreadPoolExecutor(clients) as pool:
        replies = pool.map(lambda path: client.post("predict", files={"file": Path(path).read_bytes()}), paths)
        return seconds(lambda: [reply.raise_for_status() for reply in replies]), None


def run(sets, draws):
    data, rows = max(sets, key=lambda each: len(each.test.photos)), []
    examples, paths = data.train.draw(16, 0), [photo.path for photo in data.test.photos]
    few = [photo.path for photo in held_out_sample(data, SMALL_FOLDER).photos]
    peer = fastest_peer(Script(), few[:24], only="OpenVINO")
    peer_seconds = [seconds(lambda: peer(few[:PEERS_SAMPLE]))]

    def note(name, count, measured, peers_count=0):
        """The peer is loaded already, and is timed on a sample just before and after."""
        (taken, peak), ratio = measured, ""
        if peers_count:
            peer_seconds.append(seconds(lambda: peer(few[:PEERS_SAMPLE])))
            ratio = f"{sum(peer_seconds[-2:]) / 2 / PEERS_SAMPLE * peers_count / taken:.2f}"
        rate = f"{count / taken:.1f}" if count > 1 else ""
        rows.append([name, f"{taken:.2f}", rate, ratio, f"{peak:.2f}" if peak else ""])

    with tempfile.TemporaryDirectory() as scratch:
        saved, output, taught = f"{scratch}/a.fewpix", ("-o", f"{scratch}/labels.parquet"), f"{scratch}/examples"
        for name in examples.classes:
            copied([photo.path for photo, own in examples.pairs() if own == name], f"{taught}/{name}")
        small, large, count = copied(few, f"{scratch}/small"), copied(paths, f"{scratch}/large"), len(paths)
        for folder, size in ((small, len(few)), (large, count)):
            with cold_cache():
                measured = command("label", folder, "--examples", taught, *output)
                note(f"`label`, {size:,} photos", size, measured, size + len(examples.photos))
                measured = command("label", folder, "--examples", taught, "--classes", "glacier", *output)
                note("The same again, with one more class", size, measured)
        command("fit", taught, "--unlabelled", large, "-o", saved)
        with cold_cache():
            note("`predict`, one photo", 1, command("predict", saved, paths[0]))
            note(f"`predict`, {count:,} photos", count, command("predict", saved, large, *output))
            note("The same, cached", count, command("predict", saved, large, *output))
            list((classifier := fewpix.load(saved)).predict(paths[0]))
            note("The same, cached, in Python", count, (seconds(lambda: list(classifier.predict(large))), None))
        with cold_cache():
            note("The same, cold, with `--ray`", count, (command("predict", saved, large, *output, "--ray")[0], None))
        for clients, some in ((1, few[:100]), (8, few[:500])):
            note(f"`POST /predict`, {clients} at once", len(some), over_http(saved, some, clients))
        note("`--help`", 0, command("--help"))
    table(f"Interfaces, on {data.name}", ["Job", "Seconds", "Photos a second", "× the peer", "Peak GB"], rows)
