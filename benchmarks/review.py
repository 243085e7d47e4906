"""The page: how many actions it takes to correct a folder, and how soon a correction shows."""

import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.data import table
from benchmarks.timing import seconds
from fewpix.page.pictures import picture_of
from fewpix.page.verdicts import guess_of
from tests.browsing import chromium, open_folder, settle, show
from tests.serving import read_folder, serving, workbench

GOAL = 0.98
SCREEN = 20  # cards in a window of 1,400 × 860
OFFERS_A_SECOND = 0.95
PHOTOS = 5000

# The milliseconds from a key until the frame that shows its label has been drawn, and until the refit has.
TIMED_KEY = """async (key) => {
    const { store } = await import("/static/store.js");
    const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    const card = document.querySelector(".card[aria-selected=true]");
    const [photos, started] = [store.photos, performance.now()];
    document.getElementById("grid").dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    do await drawn(); while (!card.querySelector(".yours"));
    const shown = performance.now() - started;
    while (store.photos === photos) await drawn();
    return [shown, performance.now() - started];
}"""


class Person:
    """Knows every photo's class from its folder, and works down To review."""

    def __init__(self, bench):
        self.bench, self.actions, self.labelled = bench, 0, 0

    def waiting(self):
        snapshot = self.bench.settled()
        pairs = zip(snapshot.folder.seen, snapshot.answers.rows, strict=True)
        guesses = [(seen, guess_of(row, snapshot.taught)) for seen, row in pairs]
        left = [(seen, guess) for seen, guess in guesses if picture_of(seen.id) not in snapshot.taught.labels]
        return sorted(left, key=lambda pair: pair[1].confidence - pair[1].unknown)

    def accuracy(self):
        return 1 - sum(truth(seen) != guess.names for seen, guess in self.waiting()) / len(self.bench.folder.seen)

    def label(self, pairs):
        labels = {picture_of(seen.id): truth(seen) for seen, _ in pairs}
        accepted = [picture_of(seen.id) for seen, guess in pairs if guess.names == truth(seen) and not guess.unknown]
        self.bench.project.record({"do": "label", "labels": labels, "accepted": accepted})
        self.labelled += len(pairs)

    def one_key_for_each_photo(self):
        self.label(self.waiting()[:1])
        self.actions += 1

    def a_screen_at_a_time(self):
        """The cards keep their labels until the screen is accepted, with one key, as they do on the page.

        A mistake takes a click where its card offers the right runner-up. The others of one class take a click each,
        and then a digit.
        """
        offered, by_class, right = [], defaultdict(list), []
        for seen, guess in self.waiting()[:SCREEN]:
            is_offered = guess.second == truth(seen) and guess.confidence < OFFERS_A_SECOND
            is_right = guess.names == truth(seen) and not guess.unknown
            some = right if is_right else offered if is_offered else by_class[truth(seen)]
            some.append((seen, guess))
        steps = [*(([pair], 1) for pair in offered), *((some, len(some) + 1) for some in by_class.values()), (right, 1)]
        for some, actions in steps:
            if some and self.accuracy() < GOAL:
                self.label(some)
                self.actions += actions


def truth(seen):
    return (Path(seen.photo.path).parent.name,)


def effort(data, seed, step):
    with tempfile.TemporaryDirectory() as folder:
        bench = workbench(Path(folder), data.train.draw(4, seed))
        read_folder(bench, Path(data.test.photos[0].path).parents[1])
        person = Person(bench)
        start = 100 * person.accuracy()
        while person.accuracy() < GOAL:
            step(person)
    return start, person.actions, person.labelled


def timings(data):
    """At 200 and at 2,000 changes, on distinct photos."""
    examples, rows = data.train.draw(16, 0), []
    drawn = data.test.take(np.random.default_rng(0).permutation(len(data.test.photos))[:PHOTOS].tolist())
    with tempfile.TemporaryDirectory() as home:
        for part, labelled in (("examples", examples), ("photos", drawn)):
            for number, (photo, name) in enumerate(labelled.pairs()):
                Path(home, part, name).mkdir(parents=True, exist_ok=True)
                Path(home, part, name, f"{number}.jpg").write_bytes(photo.read())
        with serving("--examples", "examples", cwd=home) as api, chromium() as browser:
            page = browser.new_page(viewport={"width": 1400, "height": 860})
            page.goto(str(api.base_url))
            reading = seconds(lambda: open_folder(page, "photos"))
            for first, last in ((0, 200), (200, 2000)):
                accept(api, first, last)
                settle(page)
                show(page, "To review")
                taken = [timed_correction(page) for _ in range(5)]
                rows.append([f"{last:,}", *(f"{median(each) / 1000:.2f}" for each in zip(*taken, strict=True))])
    print(f"\nReading {len(drawn.photos):,} photos of {data.name} took {reading:.0f} s.")
    table("Seconds after a correction", ["Changes so far", "On screen", "Refitted, and on screen"], rows)


def accept(api, first, last):
    found = api.get("/page/state").json()["photos"]
    for photo, *_, (answer, _, _, _) in found["list"][first:last]:
        api.post("/page/label", json={"labels": {photo: found["answers"][answer]}}).raise_for_status()


def timed_correction(page):
    settle(page)
    time.sleep(1)
    return page.evaluate(TIMED_KEY, page.locator("#choices [aria-pressed=false] kbd").first.inner_text())


def run(sets, draws):
    rows = []
    for data in (each for each in sets if each.name in ("traps", "trash")):
        steps = (Person.one_key_for_each_photo, Person.a_screen_at_a_time)
        (start, keys, _), (_, actions, done) = (
            np.mean([effort(data, s, step) for s in range(draws)], 0) for step in steps
        )
        rows.append(
            [f"`{data.name}`", f"{start:.1f}", f"{keys:.0f}", f"{actions:.0f}", f"{done:.0f}", f"{actions / keys:.2f}"]
        )
    headings = ["Set", "Accuracy at the start", "A key for each photo", "By screens", "Photos labelled", "Ratio"]
    table(f"Actions to reach {GOAL:.0%}", headings, rows)
    for data in (each for each in sets if len(each.test.photos) >= PHOTOS):
        timings(data)
