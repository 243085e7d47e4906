"""The papers' commands: describe, synth, bongard and bench."""

import json
import logging
import os
import sys
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from fewpix.cli import options as o
from fewpix.encoders.table import DEFAULT_ENCODER
from fewpix.errors import FewpixError, counted, require
from fewpix.methods import find_method, method_names

log = logging.getLogger(__name__)

Folder = Annotated[str, Option("--output", "-o", metavar="DIR", help="The folder to write. A rerun resumes.")]
Server = Annotated[
    str | None, Option(metavar="URL", help="An OpenAI-compatible server. Its key goes in FEWPIX_API_KEY.")
]


def describe(
    examples: Annotated[str, Argument(help=f"{o.LABELLED} Or a benchmark set, whose training photos are used.")],
    output: Folder,
    model: Annotated[str | None, Option(help="A transformers model, or the name that --server knows.")] = None,
    server: Server = None,
    question: Annotated[str | None, Option(help="general, a benchmark set's name, or a sentence with {}.")] = None,
    encoder: o.Encoder = DEFAULT_ENCODER,
    summariser: Annotated[str | None, Option(help="The model that shortens long answers. Default: BART.")] = None,
    shots: o.Shots = None,
    seed: o.Seed = 0,
    max_tokens: Annotated[int, Option(min=1, help="The longest answer to wait for.")] = 400,
    concurrency: Annotated[int, Option(min=1, max=256, help="Requests at once, with --server.")] = 4,
) -> None:
    """Describe examples with a vision-language model, for idea and t-idea."""
    from fewpix.cli.show import show_unreadable
    from fewpix.datasets.labelled import read_labelled
    from fewpix.research import describe as job
    from fewpix.research.describe import local
    from fewpix.research.describe.server import ServerModel
    from fewpix.research.layouts import coop

    if server and not model:
        raise FewpixError("--server needs --model, the name under which it serves a vision model.")
    require("describe", "transformers")
    if coop.is_data_set(Path(examples)):
        data = coop.read_data_set(examples)
        labelled, root = data.train, str(data.images)
    else:
        labelled, root = read_labelled(examples), examples if os.path.isdir(examples) else os.path.dirname(examples)
    ask: job.Ask = local.LocalModel(model or local.DEFAULT_MODEL, max_tokens)
    if server and model:
        ask = ServerModel(server, model, max_tokens, concurrency)
    labelled = labelled if shots is None else labelled.draw(shots, seed)
    question = question or coop.standard_name(examples) or "general"
    outcome = job.describe(
        labelled,
        root or ".",
        output,
        ask,
        question=question,
        encoder=encoder,
        summariser=summariser or job.DEFAULT_SUMMARISER,
    )
    show_unreadable(outcome.failed, title="Not described; a rerun tries them again:")
    log.info("Described %s in %s; already there: %d.", counted(outcome.written, "example"), output, outcome.kept)
    if not outcome.written + outcome.kept:
        raise FewpixError("No example was described. Check the photos and the model.")


def synth(
    output: Folder,
    examples: Annotated[str | None, Argument(help=o.LABELLED)] = None,
    classes: o.Classes = None,
    problems: Annotated[
        str | None, Option(metavar="PATH", help="Bongard annotations, to draw TT-DNA's supports for every concept.")
    ] = None,
    model: Annotated[str | None, Option(help="A diffusers pipeline, or the name that --server knows.")] = None,
    server: Server = None,
    candidates: Annotated[
        str | None, Option(metavar="DIR", help="Pictures made elsewhere, a folder per class.")
    ] = None,
    keep: Annotated[int | None, Option(min=1, help="How many for each class. Default: as many as it has.")] = None,
    oversample: Annotated[int, Option(min=1, max=100, help="Candidates drawn for each one kept.")] = 2,
    prompt: Annotated[str, Option(help="What to draw and score by, with {} for the class.")] = "a photo of {}.",
    size: Annotated[str | None, Option(metavar="WxH", help="Default: 1024x1024, or the pipeline's own.")] = None,
    steps: Annotated[int | None, Option(min=1, help="A diffusers pipeline's steps.")] = None,
    encoder: o.Encoder = DEFAULT_ENCODER,
    shots: o.Shots = None,
    seed: o.Seed = 0,
    dry_run: Annotated[bool, Option("--dry-run", help="Say how many requests it would make, and stop.")] = False,
    yes: Annotated[bool, Option("--yes", help="Do not ask at a terminal before paid requests.")] = False,
) -> None:
    """Draw synthetic examples and keep the best, for fit --synthetic."""
    from fewpix.classifier.gathering import gather
    from fewpix.datasets.labelled import read_labelled
    from fewpix.encoders.extractor import open_extractor
    from fewpix.output.sorting import check_apart
    from fewpix.research import synth as job
    from fewpix.research.layouts.bongard import read_problems, split_files
    from fewpix.research.synth.generators import DiffusersGenerator, ServerGenerator

    if bool(model) == bool(candidates) or (server and not model):
        raise FewpixError("Give one source of pictures: --server with --model, --model alone, or --candidates.")
    check_apart(output, filter(None, (examples, candidates)))
    if problems and (examples or classes):
        raise FewpixError("--problems names the classes. Leave out the examples and --classes.")
    if problems:
        listed = (each for file in split_files([problems]).values() for each in read_problems(file))
        orders = job.orders_for_problems(listed, keep, oversample)
    else:
        labelled, sentences = gather(examples or (None if classes else candidates), classes, shots, seed)
        orders = job.make_orders(labelled, sentences, prompt, keep, oversample)
    opened = open_extractor(encoder)
    opened.main.weights.require_text()
    if model:
        generator = ServerGenerator(server, model, size) if server else DiffusersGenerator(model, size, steps, seed)
        drawings = job.Drawings(generator, Path(output))
        requests = drawings.requests(orders)
        kind = f"paid requests to {server}" if server else "runs of the pipeline"
        log.info("This will make %d %s, for %s.", len(requests), kind, counted(sum(n for _, n in requests), "picture"))
        if dry_run:
            return
        if server and requests and not yes and sys.stdin.isatty():
            typer.confirm("Go on?", abort=True, err=True)
        drawings.fill(orders)
        pools = [drawings.of(order) for order in orders]
    else:
        given = read_labelled(candidates or "").under([order.name for order in orders], "The candidates").pairs()
        pools = [[photo for photo, name in given if name == order.name] for order in orders]
    if not dry_run:
        kept = sum(job.keep_best(opened, order, pool, Path(output)) for order, pool in zip(orders, pools, strict=True))
        log.info("Kept %d of %d candidates in %s.", kept, sum(map(len, pools)), output)


def bongard(
    paths: Annotated[
        list[str],
        Argument(metavar="PROBLEMS...", help="Annotation files, or their folder. With --positives: the queries."),
    ],
    images: Annotated[
        str | None, Option(metavar="ROOT", help="The folder that the annotations' paths start from.")
    ] = None,
    method: Annotated[str, Option(help=f"One or more of {', '.join(method_names(bongard=True))}.")] = "auto",
    hide_concept: Annotated[bool, Option("--hide-concept", help="Keep the concept from the method.")] = False,
    both: Annotated[bool, Option("--both", help="Run with the concept given and hidden.")] = False,
    ablation: Annotated[bool, Option("--ablation", help="Run the TT-DNA paper's ablations.")] = False,
    backbones: Annotated[
        str | None, Option(metavar="ENCODERS", help="Those that --ablation compares. Default: the four of CLIP.")
    ] = None,
    crop: Annotated[bool, Option(help="Crop to the annotated region, as the official baselines do.")] = True,
    limit: Annotated[int | None, Option(min=1, help="Solve only the first problems of each file.")] = None,
    positives: Annotated[str | None, Option(metavar="DIR", help="Your own problem's positives.")] = None,
    negatives: Annotated[str | None, Option(metavar="DIR", help="Your own problem's negatives.")] = None,
    concept: Annotated[str | None, Option(help="What your positives show, such as 'ride bicycle'.")] = None,
    encoder: o.Encoder = DEFAULT_ENCODER,
    descriptions: o.Descriptions = None,
    synthetic: o.Synthetic = None,
    settings: o.Settings = None,
    as_json: o.Json = False,
) -> None:
    """Solve Bongard-HOI problems, or a problem of your own."""
    from fewpix.cli.labelling import Labelling
    from fewpix.cli.show import print_table
    from fewpix.datasets.descriptions import read_descriptions
    from fewpix.research import bongard as job
    from fewpix.research.bench.ablations import BACKBONES
    from fewpix.research.layouts.bongard import read_problems, split_files

    fixed = o.parse_settings(settings)
    if synthetic and (hide_concept or both):
        raise FewpixError("Synthetic pictures are drawn from the concept, and so cannot go with hiding it.")
    if positives and negatives:
        if both or ablation or as_json:
            raise FewpixError("--both, --ablation and --json need annotation files. Your own problem gives rows.")
        labelling, concept = Labelling(o.expand_wildcards(paths)), None if hide_concept else concept
        extras = {"method": method, "encoder": encoder, "settings": fixed, "descriptions": descriptions}
        labelling.run(job.fit_problem(positives, negatives, concept, synthetic, **extras))
        return
    if positives or negatives or not images:
        raise FewpixError("Give --images with annotation files, or --positives and --negatives with your queries.")
    tables = [(encoder, job.ABLATION if ablation else {name: (name, {}) for name in o.names(method) or [method]})]
    for backbone in (BACKBONES if backbones is None else o.names(backbones)) if ablation else ():
        tables.append((backbone, {f"{name} on {backbone}": (name, {}) for name in job.BACKBONE_METHODS}))
    splits = {name: read_problems(file)[:limit] for name, file in split_files(paths).items()}
    given: dict[str, Any] = {
        "descriptions": read_descriptions(descriptions) if descriptions else None,
        "synthetic": synthetic,
    }
    benchmarks = [job.Benchmark(splits, images, encoder=name, crop=crop, **given) for name, _ in tables]
    hidings = (False, True) if both else (hide_concept,)
    results = [
        result
        for benchmark, (_, runs) in zip(benchmarks, tables, strict=True)
        for result in benchmark.table(runs, fixed, hidings)
    ]
    if as_json:
        print(json.dumps(results[0] | ({"results": results} if results[1:] else {})))
        return
    rows = (
        [each["title"], "hidden" if each["hide_concept"] else "given"]
        + [f"{100 * part['accuracy']:.1f}" for part in (*each["splits"].values(), each)]
        + [each["count"], each["problems_per_second"]]
        for each in results
    )
    print_table(["Method", "Concept", *splits, "Mean", "Queries", "Problems/s"], rows)


def bench(
    data: Annotated[str, Argument(help="The folder that holds the data sets, or one set.")],
    output: Folder = "bench-results",
    sets: Annotated[str | None, Option(help="Folder names, or 'all' for the 11. Default: those present.")] = None,
    methods: Annotated[str | None, Option(help="Default: zero-shot,linear-probe,tip,auto.")] = None,
    encoders: Annotated[str | None, Option(help="Default: siglip2-b16.")] = None,
    shots: Annotated[str | None, Option(help="Default: 1,2,4,8,16.")] = None,
    seeds: str = "1,2,3",
    validation: Annotated[bool, Option(help="Let methods choose settings on the validation split.")] = True,
    test_size: Annotated[int | None, Option(min=1, help="Score on a fixed random sample of this size.")] = None,
    descriptions: Annotated[
        str | None, Option(metavar="DIR", help="With a folder of descriptions for each set.")
    ] = None,
    ablations: Annotated[
        bool, Option("--ablations", help="The IDEA paper's three. Defaults become its methods, backbones and 16 shots.")
    ] = False,
    settings: o.Settings = None,
) -> None:
    """Compare methods under the CoOp protocol."""
    from fewpix.research.bench import Bench, Protocol, Run
    from fewpix.research.bench import ablations as paper
    from fewpix.research.bench.results import table, write_results
    from fewpix.research.layouts import coop

    require("bench", "matplotlib")
    usual = ("zero-shot", "linear-probe", "tip", "auto"), (DEFAULT_ENCODER,), "1,2,4,8,16"
    defaults = (paper.BACKBONE_METHODS, paper.BACKBONES, "16") if ablations else usual
    chosen, backbones = o.names(methods or "") or defaults[0], o.names(encoders or "") or defaults[1]
    counts, draws = o.numbers(shots or defaults[2], "--shots"), o.numbers(seeds, "--seeds")
    fixed = o.parse_settings(settings)
    for name in [*chosen, "idea"] if ablations else chosen:
        find_method(name).check_settings(fixed)
        find_method(name).check_extras(bool(descriptions) and find_method(name).takes_descriptions, False)
    loaded = coop.read_data_sets(Path(data), list(coop.STANDARD_SETS) if sets == "all" else o.names(sets or ""))
    runs = [Run(*each, fixed) for each in product(loaded, backbones, chosen, counts, draws)]
    if ablations:
        bases = product(loaded, backbones[:1], ["idea"], counts, draws)
        runs += [run for each in bases for run in paper.ablations(Run(*each))]
    protocol = Protocol(validation, test_size, Path(descriptions) if descriptions else None)
    results = Bench(loaded, protocol, Path(output)).run(runs)
    write_results(results, Path(output))
    print(table(results), end="")
