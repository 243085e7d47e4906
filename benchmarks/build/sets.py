"""Each set, and where its source comes from."""

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.build import bongard, coop, defects, fashion, plain, things, traps

COOP = "https://github.com/KaiyangZhou/CoOp/blob/main/DATASETS.md"
COCO = "http://images.cocodataset.org"
DOWNLOADS = {
    plain.actions: "http://vision.stanford.edu/Datasets/Stanford40_JPEGImages.zip",
    coop.eurosat: f"EuroSAT.zip and split_zhou_EuroSAT.json by the links in {COOP}",
    coop.oxford_flowers: f"102flowers.tgz and split_zhou_OxfordFlowers.json by the links in {COOP}",
    plain.steel: "NEU-DET from http://faculty.neu.edu.cn/songkechen/zh_CN/zdylm/263270/list/index.htm",
    plain.trash: "dataset-resized.zip from https://github.com/garythung/trashnet",
    defects.commutators: "KolektorSDD.zip from https://www.vicos.si/resources/kolektorsdd/",
    plain.plankton: "train.zip from https://www.kaggle.com/c/datasciencebowl/data (after signing in)",
    defects.tiles: "the repository https://github.com/abin24/Magnetic-tile-defect-datasets. (its name ends in a dot)",
    traps.traps: "the repository https://github.com/mikeyEcology/MLWIC_examples",
    fashion.fashion: "the four .gz files in data/fashion of https://github.com/zalandoresearch/fashion-mnist",
    things.things: f"{COCO}/zips/val2017.zip and {COCO}/annotations/annotations_trainval2017.zip",
}


class Recipe(NamedTuple):
    build: Callable  # of the source's folder, the folder to fill, and a `random.Random`
    advice: str  # {} stands for the source's folder


SETS = {build.__name__: Recipe(build, f"Get {what} and unpack into {{}}") for build, what in DOWNLOADS.items()}
SETS["bongard"] = Recipe(bongard.bongard, "It is drawn from {}, so build actions first.")
