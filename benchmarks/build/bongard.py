"""Problems in Bongard-HOI's format, from the built `actions`: one object, and two actions on it."""

import json
from itertools import permutations

from PIL import Image

from benchmarks.build.files import find

OBJECTS = {
    "bicycle": {"ride": "riding_a_bike", "repair": "fixing_a_bike"},
    "horse": {"ride": "riding_a_horse", "feed": "feeding_a_horse"},
    "book": {"read": "reading", "write_on": "writing_on_a_book"},
    "cell_phone": {"talk_on": "phoning", "text_on": "texting_message"},
}


def records(actions, thing, action):
    classes = {"sub_class": "person", "obj_class": thing, "act_class": action}
    for path in find(actions, f"{OBJECTS[thing][action]}/*.jpg"):
        with Image.open(path) as picture:
            whole = [0, 0, *picture.size]
        yield {"im_path": path.relative_to(actions.parent).as_posix(), "crop_bbox": whole, **classes}


def bongard(actions, folder, rng):
    pools = {(thing, action): list(records(actions, thing, action)) for thing in OBJECTS for action in OBJECTS[thing]}
    for split, count in (("val", 10), ("test", 40)):
        problems = [
            [rng.sample(pools[thing, action], 7), rng.sample(pools[thing, other], 7), f"{action}++{thing}"]
            for thing, pair in OBJECTS.items()
            for action, other in permutations(pair)
            for _ in range(count)
        ]
        (folder / f"actions_{split}.json").write_text(json.dumps(problems))
