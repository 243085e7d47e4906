"""Joining a Ray cluster or starting a private one, and sizing the workers to it."""

import logging
import os
import site
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from fewpix import TELEMETRY_OFF
from fewpix.errors import FewpixError
from fewpix.files import cache_folder
from fewpix.parallel import cores

_CORES_PER_WORKER = 4  # each worker holds its own copy of the encoder


@contextmanager
def ray_session(address: str | None) -> Iterator[None]:
    if address is None:  # Ray reads this on import. Without it, a private cluster listens to the whole network.
        os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray

    if ray.is_initialized():
        yield
        return
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    with tempfile.TemporaryDirectory(prefix="fewpix-") as home:
        try:
            if address is not None:
                ray.init(address, runtime_env={"env_vars": TELEMETRY_OFF}, **quiet)
            else:
                # Even with usage statistics off, a new Ray asks the cloud metadata addresses where it is running,
                # unless it finds this file in its home folder.
                Path(home, "ray_bootstrap_config.yaml").write_text("{}")
                with mock.patch.dict(os.environ, HOME=home, USERPROFILE=home, **_real_home()):
                    ray.init("local", num_cpus=cores(), include_dashboard=False, **quiet)
        except (ConnectionError, ValueError) as error:
            raise FewpixError(f"Cannot reach Ray at {address}: {error} Leave the address out to run here.") from None
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        try:
            yield
        finally:
            ray.shutdown()


def _real_home() -> dict[str, str]:
    """What workers must still find in the user's own home folder."""
    from huggingface_hub.constants import HF_HOME

    return {
        "FEWPIX_HOME": str(Path.home()),
        "FEWPIX_CACHE": str(cache_folder().absolute()),
        "HF_HOME": HF_HOME,
        "PYTHONUSERBASE": site.getuserbase(),
    }


def worker_shape(workers: int | None) -> tuple[int, dict[str, Any]]:
    """How many actors, and what each reserves: one for each GPU, or else one for every few cores."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    cpus, gpus = (int(sum(node.get(kind, 0) for node in nodes)) for kind in ("CPU", "GPU"))
    smallest = int(min((node["CPU"] for node in nodes), default=1))
    if gpus:
        return workers or gpus, {"num_gpus": 1, "num_cpus": max(min(cpus // gpus, smallest) - 1, 1)}
    each = max(min(cpus // (workers or 2), _CORES_PER_WORKER if workers is None else cpus, smallest), 1)
    return workers or max(cpus // each, 1), {"num_cpus": each}
