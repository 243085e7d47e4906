"""The one exception that fewpix raises for faults that a user can mend."""

from importlib.util import find_spec


class FewpixError(Exception):
    """Its message names the cause and the next step, and every interface shows it as it is."""


def install_hint(extra: str) -> str:
    return f"Install it with: pip install 'fewpix[{extra}]' (in a checkout: pip install '.[{extra}]')"


def require(extra: str, *modules: str) -> None:
    """Stop with the install command unless the modules of an optional extra are present."""
    for module in modules:
        if find_spec(module) is None:
            raise FewpixError(f"This needs the '{extra}' extra. {install_hint(extra)}")
