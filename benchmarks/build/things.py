"""COCO photos, tagged from their annotations."""

import json

from benchmarks.build.files import SourceError, find, save, write_sheet
from benchmarks.build.split import some

TAGS = ("tie", "knife", "handbag", "bowl", "bottle", "cup", "car", "dining table", "chair", "person")  # rare ones first


def read_tags(path):
    coco = json.loads(path.read_bytes())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    present = {(each["image_id"], names[each["category_id"]]) for each in coco["annotations"]}
    return {image["file_name"]: [tag for tag in TAGS if (image["id"], tag) in present] for image in coco["images"]}


def covering(photos, tags, least, total):
    """The first photos that give each tag `least` of them, and then the next, up to `total`."""
    kept = []
    for tag in TAGS:
        tagged = sorted((photo for photo in photos if tag in tags[photo]), key=lambda photo: photo not in kept)
        if len(tagged) < least:
            raise SourceError(f"Too few photos have the tag '{tag}'.")
        kept += [photo for photo in tagged[:least] if photo not in kept]
    return kept + [photo for photo in photos if photo not in kept][: max(0, total - len(kept))]


def things(source, folder, rng):
    tags, images = read_tags(find(source, "instances_val2017.json")[0]), find(source, "val2017/*.jpg")[0].parent
    photos = some(sorted(tags), len(tags), rng)
    examples = covering([photo for photo in photos if tags[photo]], tags, 4, 27)
    test = covering([photo for photo in photos if photo not in examples], tags, 10, 227)
    for sheet, kept in (("examples.csv", examples), ("test.csv", test)):
        write_sheet(folder / sheet, [(f"photos/{photo}", ";".join(tags[photo])) for photo in sorted(kept)])
        for photo in kept:
            save(images / photo, folder / "photos" / photo)
