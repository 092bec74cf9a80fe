"""The options of each method, for the front ends that pass them on by name."""

import inspect

from jaxsmooth.smoothers.table import METHODS

_NOT_OPTIONS = ("x", "y", "weights", "freeze_choice")


def options_of(method: str) -> list[str]:
    """Return the names of the arguments that shape the curve that `method` fits."""
    return [
        name for name in inspect.signature(METHODS[method]).parameters if name not in _NOT_OPTIONS
    ]


def methods_by_option() -> dict[str, list[str]]:
    """Return every option, with the methods that take it."""
    methods: dict[str, list[str]] = {}
    for method in METHODS:
        for option in options_of(method):
            methods.setdefault(option, []).append(method)
    return methods
