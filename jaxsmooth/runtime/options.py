"""Checks on options, which raise at once and name the argument, its value and the remedy."""

import numbers
from collections.abc import Collection
from typing import Any


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}={value!r} is unknown; use one of {', '.join(map(repr, choices))}")
    return value


def check_integer(name: str, value: Any, low: int, high: int) -> int:
    """Return `value` if it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name}={value!r} must be a whole number from {low} to {high}")
    if not low <= int(value) <= high:
        raise ValueError(f"{name}={value} is past the limit: it must be from {low} to {high}")
    return int(value)


def check_degrees(degrees: Any, limit: int) -> tuple[int, int]:
    """Return the degrees of a rational function's numerator and denominator."""
    try:
        numerator, denominator = degrees
    except (TypeError, ValueError):
        raise TypeError(f"degrees={degrees!r} must be a pair (p, q), such as (3, 3)") from None
    return (
        check_integer("degrees[0]", numerator, 0, limit),
        check_integer("degrees[1]", denominator, 0, limit),
    )


def at_most_one(**options: Any) -> dict[str, Any]:
    """Return the options that were given, of which there may be one."""
    given = {name: value for name, value in options.items() if value is not None}
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} each set the smoothing; give only one of them")
    return given
