"""The exceptions that fewpix raises for faults that a user can mend, and their wording."""

from importlib.util import find_spec


class FewpixError(Exception):
    """Its message names the cause and the next step, and every interface shows it as it is."""


class UnreadableError(FewpixError):
    """One photo cannot be read. Labelling makes a row of it and goes on."""


def counted(count: int, noun: str) -> str:
    """For messages, such as `1 photo` or `1,200 boxes`."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith(('s', 'x')) else 's'}"


def install_hint(extra: str) -> str:
    """Double quotes work in every shell, on Windows too."""
    return f'Install it with: pip install "fewpix[{extra}]" (in a checkout: pip install ".[{extra}]")'


def is_installed(*modules: str) -> bool:
    return all(find_spec(module) is not None for module in modules)


def require(extra: str, *modules: str, purpose: str = "This") -> None:
    """Stop with the install command unless the modules of an optional extra are present."""
    if not is_installed(*modules):
        raise FewpixError(f"{purpose} needs the '{extra}' extra. {install_hint(extra)}")
