"""The sets whose class is in a file's or a folder's name, and that need no sheet."""

from pathlib import Path

from benchmarks.build.files import find, short_side_224
from benchmarks.build.split import draw, grouped, write_named, write_numbered

PLANKTON = """
artifacts artifacts_edge chaetognath_sagitta chordate_type1 copepod_calanoid_large_side_antennatucked
copepod_calanoid_small_longantennae copepod_cyclopoid_oithona echinoderm_larva_pluteus_urchin fish_larvae_medium_body
fish_larvae_myctophids hydromedusae_haliscera hydromedusae_narco_young hydromedusae_sideview_big hydromedusae_typeF
jellies_tentacles protist_dark_center protist_noctiluca radiolarian_chain siphonophore_calycophoran_abylidae
siphonophore_calycophoran_rocketship_adult siphonophore_calycophoran_sphaeronectes_young trichodesmium_bowtie
trichodesmium_puff tunicate_doliolid
"""


def by_prefix(paths):
    return grouped(paths, lambda path: path.stem.rpartition("_")[0])


def by_folder(paths):
    return grouped(paths, lambda path: path.parent.name)


def actions(source, folder, rng):
    classes = by_prefix(find(source, "JPEGImages/*_*.jpg"))
    write_named(draw(classes, 16, dict.fromkeys(classes, 15), rng), folder, size=short_side_224)


def steel(source, folder, rng):
    classes = by_prefix(find(source, "*_*.jpg"))
    drawn = draw(classes, 32, dict.fromkeys(classes, 50), rng, Path.read_bytes)  # it holds a picture twice
    write_named(drawn, folder, size=lambda _: (416, 416), quality=75)


def trash(source, folder, rng):
    classes = by_folder(find(source, "dataset-resized/*/*.jpg"))
    write_named(draw(classes, 32, dict.fromkeys(classes, 70), rng), folder, size=short_side_224)


def plankton(source, folder, rng):
    classes = by_folder(find(source, "train/*/*.jpg"))
    write_numbered(draw(classes, 16, dict.fromkeys(PLANKTON.split(), 15), rng), folder, rng)
