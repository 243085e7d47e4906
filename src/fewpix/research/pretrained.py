"""Loading transformers and diffusers models: from disk if they are there, otherwise from the Hub."""

from importlib import import_module
from typing import Any

from fewpix.encoders.backends.openvino import best_precision
from fewpix.encoders.devices import choose_device
from fewpix.errors import FewpixError, require


def load_pretrained(kind: str, name: str, library: str = "transformers") -> Any:
    require("describe" if library == "transformers" else "synth", library, "torch")
    module = import_module(library)
    module.utils.logging.set_verbosity_error()
    loader = getattr(module, kind)
    try:
        try:
            loaded = loader.from_pretrained(name, local_files_only=True)
        except Exception:  # a missing file surfaces as several types
            loaded = loader.from_pretrained(name)
    except Exception as error:
        said = str(error).strip().splitlines()[0]
        raise FewpixError(f"Cannot load the model {name}: {said} Check its name and the connection.") from error
    return loaded.to(choose_device().removeprefix("torch-")) if hasattr(loaded, "to") else loaded


def load_language_model(kind: str, name: str) -> Any:
    """On a CPU, in its fastest precision."""
    model = load_pretrained(kind, name)
    if model.device.type != "cpu":
        return model
    return model.bfloat16() if best_precision() == "bf16" else model.float()
