"""The one exception that users are meant to see."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the place and the remedy; the command line exits with status 2."""


def missing_extra(feature: str, extra: str) -> InputError:
    """The error for a feature whose optional dependency is not installed."""
    return InputError(f"{feature} needs the '{extra}' extra. In a clone, run: pip install '.[{extra}]'")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the known name nearest to `name`, or lists them if none is near."""
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in known}
    if near := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[near[0]]}'?"
    choices = list(by_lower_case.values())
    if not choices:
        return "None is defined."
    return f"Choose from: {', '.join(choices[:30])}{', ...' if len(choices) > 30 else ''}."
