"""The simulation study of Ahmed, Aydin and Yilmaz (2020), section 7."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import jaxsmooth
from jaxsmooth.runtime.arrays import Array
from jaxsmooth.runtime.options import check_choice
from jaxsmooth.smoothers.table import METHODS
from jaxsmooth.study.measures import mse, relative_error
from jaxsmooth.study.methods import Method, Native, as_method
from jaxsmooth.study.scenarios import Scenario

FACTORS = ("noise", "variance", "spatial")
LEVELS = (1, 2, 3, 4, 5, 6)
SIZES = (60, 120, 200, 400)
DEGREES = (8, 8)
MEASURES = (mse, relative_error)
DEFAULT_METHODS = ("smooth", "pade", "P-TTLS", "B-PS", "SS", "KS")

LINEARIZED, CURVE = "P-TTLS linearized", "P-TTLS curve"
CLASSICAL: dict[str, tuple[str, dict[str, Any]]] = {
    "B-PS": ("penalized_spline", {"basis": "truncated", "knots": "search", "criterion": "gcv"}),
    "SS": ("smoothing_spline", {"criterion": "gcv"}),
    "KS": ("kernel_regression", {"kernel": "gaussian", "degree": 0, "criterion": "gcv"}),
}
NAMES = ("P-TTLS", *CLASSICAL, *METHODS)


def scenarios(factors: Sequence[str] = FACTORS, sizes: Sequence[int] = SIZES) -> list[Scenario]:
    """Return the six levels of each factor, named "noise-1" to "spatial-6"."""
    return [
        Scenario(f"{factor}-{level}", sizes=sizes, family=factor, **_model(factor, level))
        for factor in factors
        for level in LEVELS
    ]


def methods(
    names: Sequence[str] = DEFAULT_METHODS, degrees: tuple[int, int] = DEGREES
) -> dict[str, Method]:
    """Return the paper's methods, all by GCV, and any of the smoothers with its defaults.

    "P-TTLS" gives two: the linearized values that the paper scores, and the rational curve.
    """
    chosen: dict[str, Method] = {}
    for name in names:
        if check_choice("method", name, NAMES) == "P-TTLS":
            chosen[LINEARIZED] = Native(functools.partial(_linearized, degrees=degrees))
            chosen[CURVE] = Native(functools.partial(_rational, degrees=degrees))
        else:
            chosen[name] = as_method(smoother(name))
    return chosen


def smoother(name: str) -> Callable[..., Any]:
    """Return "B-PS", "SS" or "KS" as a function of x and y, or a smoother by its own name."""
    function, options = CLASSICAL.get(name, (name, {}))
    return functools.partial(METHODS[function], **options)


def _linearized(x: Array, y: Array, degrees: tuple[int, int]) -> Array:
    return jaxsmooth.pade_ttls(x, y, degrees=degrees).linearized


def _rational(x: Array, y: Array, degrees: tuple[int, int]) -> Array:
    return jaxsmooth.pade_ttls(x, y, degrees=degrees).curve(x)


def _model(factor: str, level: int) -> dict[str, Any]:
    match check_choice("factor", factor, FACTORS):
        case "noise":
            return {"curve": _peaks, "noise": 0.2 + 0.07 * (level - 0.1) ** 2, "design": "even"}
        case "variance":
            return {"curve": _bumps, "noise": functools.partial(_sloping_noise, level=level)}
    return {"curve": functools.partial(_doppler, level=level), "noise": 0.1}


def _peaks(x: np.ndarray) -> np.ndarray:
    return 1 / ((x - 0.3) ** 2 + 0.01) + 1 / ((x - 0.9) ** 2 + 0.04) - 6


def _bumps(x: np.ndarray) -> np.ndarray:
    """The paper prints the first bump times √(2π). Both are normal densities, so it divides."""
    wide, narrow = (x - 0.35) / 0.15, (x - 0.8) / 0.04
    return (1.5 * np.exp(-(wide**2) / 2) - np.exp(-(narrow**2) / 2)) / np.sqrt(2 * np.pi)


def _sloping_noise(rng: np.random.Generator, x: np.ndarray, level: int) -> np.ndarray:
    return rng.normal(0, np.sqrt(0.5 * 0.15 * (1 + 0.4 * (2 * level - 7) * (x - 0.5))))


def _doppler(x: np.ndarray, level: int) -> np.ndarray:
    shift = 2 ** ((9 - 4 * level) / 5)
    return np.sqrt(x * (1 - x)) * np.sin(2 * np.pi * (1 + shift) / (x + shift))
