"""Labelling on Ray Data, with one encoder for each actor. The rows are those of a local run, in the same order."""

import hashlib
import os
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from fewpix.classifier.classifier import Classifier
from fewpix.classifier.rows import LABEL_ONLY, Detail, Row
from fewpix.deploy.cluster import remote, shards
from fewpix.deploy.cluster.session import ray_session, worker_shape
from fewpix.errors import FewpixError, require
from fewpix.files import cache_folder
from fewpix.images.photo import Photo
from fewpix.parallel import batched

_WAVE = 1_000_000  # photos listed at once, which bounds the driver's memory
_SHARDS_PER_WORKER = 24


def predict_on_ray(
    classifier: Classifier,
    photos: Iterable[Photo],
    detail: Detail = LABEL_ONLY,
    *,
    address: str | None = None,
    workers: int | None = None,
) -> Iterator[Row]:
    """Finished shards are kept until the last row is out, so that a rerun labels only what is missing."""
    require("ray", "ray", "pyarrow")
    content = classifier.to_bytes()
    folder = cache_folder() / "features" / "shards" / hashlib.sha256(content + repr(detail).encode()).hexdigest()[:32]
    finished: list[Path] = []
    with ray_session(address):
        import ray

        from fewpix.deploy.cluster.worker import Ledger

        count, resources = worker_shape(workers)
        arguments = (ray.put(content), ray.remote(num_cpus=0)(Ledger).remote(), detail)
        for wave in batched(photos, _WAVE):
            size = min(max(len(wave) // (count * _SHARDS_PER_WORKER), 16), 2048)
            parts = [(folder / f"{shards.name(part)}.json", part) for part in batched(wave, size)]
            finished += [place for place, _ in parts]
            yield from _run(parts, count, resources, arguments)
    shards.remove(finished)


def _run(
    parts: list[tuple[Path, list[Photo]]], count: int, resources: dict[str, Any], arguments: tuple[Any, ...]
) -> Iterator[Row]:
    import ray

    from fewpix.deploy.cluster.worker import Worker

    # They are read now, since another job on the same photos removes them when it ends.
    arrived = {place.stem: kept for place, _ in parts if (kept := shards.read(place))}
    missing = {place.stem: (place, part) for place, part in parts if place.stem not in arrived}
    results: Iterator[dict[str, Any]] = iter(())
    if missing:
        items = [
            {"name": name, "photos": pickle.dumps(list(map(_absolute, part)))} for name, (_, part) in missing.items()
        ]
        pool = ray.data.ActorPoolStrategy(size=min(count, len(items)), max_tasks_in_flight_per_actor=2)
        dataset = ray.data.from_items(items, override_num_blocks=len(items))
        labelled = dataset.map_batches(Worker, batch_size=1, compute=pool, fn_constructor_args=arguments, **resources)
        results = iter(labelled.iter_rows())
    uses = Counter(place.stem for place, _ in parts)
    for place, part in parts:
        while place.stem not in arrived:
            result = next(results)
            if result["error"]:
                raise FewpixError(result["error"])
            arrived[result["name"]] = result["rows"]
            shards.keep(missing[result["name"]][0], result["rows"])
        uses[place.stem] -= 1
        yield from shards.rows(arrived[place.stem] if uses[place.stem] else arrived.pop(place.stem), part)


def _absolute(photo: Photo) -> Photo:
    return photo if remote.is_address(photo.path) else replace(photo, path=os.path.abspath(photo.path))
