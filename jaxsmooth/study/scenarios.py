"""Where a study's data come from."""

import dataclasses
import hashlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jaxsmooth.runtime.arrays import ArrayLike, as_real
from jaxsmooth.runtime.options import check_choice, check_integer

MAX_SIZE = 10**7

Design = Callable[[np.random.Generator, int], ArrayLike]
Noise = Callable[[np.random.Generator, np.ndarray], ArrayLike]

_DESIGNS: dict[str, Design] = {
    "uniform": lambda rng, n: np.sort(rng.uniform(size=n)),
    "even": lambda _, n: (np.arange(n) + 0.5) / n,
}


class Dataset(NamedTuple):
    """The design, the observations and the true curve, each of shape (n,) for one replication."""

    x: np.ndarray
    y: np.ndarray
    truth: np.ndarray


@dataclasses.dataclass(frozen=True)
class Scenario:
    """A true curve, a design and a noise model, at one or more sample sizes.

    Parameters
    ----------
    name : str
        It labels the results and seeds the data.
    curve : callable
        ``curve(x)`` gives the true values at x, of shape (n,).
    noise : float or callable
        The standard deviation of Gaussian noise, or ``noise(rng, x)``, which draws the errors.
    sizes : sequence of int
        The numbers of points.
    design : {"uniform", "even"} or callable
        Sorted uniform draws on [0, 1], the points (i − 0.5)/n, or ``design(rng, n)``.
    family : str
        The report shows the scenarios of one family side by side.
    """

    name: str
    curve: Callable[[np.ndarray], ArrayLike]
    _: dataclasses.KW_ONLY
    noise: float | Noise
    sizes: Sequence[int]
    design: str | Design = "uniform"
    family: str = "scenarios"

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not callable(self.curve):
            raise TypeError("a Scenario starts with a name and a function, as in ('sine', np.sin)")
        if not callable(self.design):
            check_choice("design", self.design, _DESIGNS)
        if not callable(self.noise) and not 0 <= self.noise < np.inf:
            raise ValueError(f"noise={self.noise!r} must be a standard deviation or a function")
        sizes = tuple(check_integer("sizes", n, 2, MAX_SIZE) for n in np.ravel(self.sizes).tolist())
        if not sizes or len(set(sizes)) < len(sizes):
            raise ValueError(f"sizes={self.sizes!r} must hold at least one size, and each once")
        object.__setattr__(self, "sizes", sizes)

    def draw(self, n: int, replication: int, seed: int = 0) -> Dataset:
        """Return one replication's data, which depend on nothing but these and the scenario."""
        name = np.frombuffer(hashlib.sha256(self.name.encode()).digest(), "<u4")
        rng = np.random.default_rng([seed, n, replication, *name.tolist()])
        design = self.design if callable(self.design) else _DESIGNS[self.design]
        x = self._checked("design", design(rng, n), n)
        truth = self._checked("curve", self.curve(x.copy()), n)
        errors = self.noise(rng, x.copy()) if callable(self.noise) else rng.normal(0, self.noise, n)
        return Dataset(x, truth + self._checked("noise", errors, n), truth)

    def _checked(self, part: str, values: ArrayLike, n: int) -> np.ndarray:
        source = f"the {part} of scenario {self.name!r}"
        array = np.array(as_real(source, values), np.float64)
        if array.shape != (n,):
            raise ValueError(f"{source} gave shape {array.shape}, but must give ({n},)")
        if not np.isfinite(array).all():
            raise ValueError(f"{source} gave a value that is not finite")
        return array
