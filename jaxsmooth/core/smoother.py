"""What a smoother is: a function of one clean curve."""

import abc
import dataclasses
from typing import Any, NamedTuple

from jaxsmooth.core.curve import Shape
from jaxsmooth.core.sample import Sample
from jaxsmooth.runtime.arrays import Array
from jaxsmooth.runtime.batching import SHORT_LENGTHS


class Estimate(NamedTuple):
    """A smoother's answer for one curve.

    `details` fills the fields that its kind of fit adds, in the caller's units. `fitted` is the
    shape at ``sample.given_u``, for a smoother that has computed it anyway.
    """

    form: Shape
    edf: Array
    status: Array
    details: dict[str, Any]
    fitted: Array | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Smoother(abc.ABC):
    """A method with the options that shape its program. Compiled programs are kept under it."""

    freeze_choice: bool

    @abc.abstractmethod
    def __call__(self, sample: Sample, settings: dict[str, Array]) -> Estimate:
        """Fit one curve. `settings` holds the numeric options that the caller gave."""

    @property
    @abc.abstractmethod
    def name(self) -> str:
        """The public function that this is."""

    @property
    def cells(self) -> int:
        """How many rows, over all curves, a CPU should take at once."""
        return 2**15

    @property
    def shortcut(self) -> "Smoother | None":
        """A smaller program that gives the same answer, or else `Status.NOT_CONVERGED`."""
        return None

    @property
    def short_lengths(self) -> tuple[int, ...]:
        """The lengths that short curves are padded to. Each is a program to compile."""
        return SHORT_LENGTHS

    @property
    def centres_y(self) -> bool:
        """Whether adding a constant to y only adds it to the curve."""
        return True
