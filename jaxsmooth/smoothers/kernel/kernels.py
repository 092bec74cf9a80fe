"""The kernels, each scaled so that K(0) = 1."""

from collections.abc import Callable
from dataclasses import dataclass

from jaxsmooth.runtime.arrays import Array, namespace


@dataclass(frozen=True)
class Kernel:
    """A symmetric weight function.

    `profile` is K at distances from 0 up, and stays smooth past both ends of that range. A compact
    kernel ends at 1, and its profile is a polynomial of degree `order`.
    """

    profile: Callable[[Array], Array]
    variance: float
    order: int | None

    @property
    def compact(self) -> bool:
        return self.order is not None

    def __call__(self, offset: Array, /) -> Array:
        if not self.compact:
            return self.profile(offset)
        distance = abs(offset)
        return namespace(offset).where(distance <= 1, self.profile(distance), 0)


KERNELS = {
    "uniform": Kernel(lambda d: d**0, 1 / 3, 0),
    "triangular": Kernel(lambda d: 1 - d, 1 / 6, 1),
    "epanechnikov": Kernel(lambda d: 1 - d**2, 1 / 5, 2),
    "quartic": Kernel(lambda d: (1 - d**2) ** 2, 1 / 7, 4),
    "triweight": Kernel(lambda d: (1 - d**2) ** 3, 1 / 9, 6),
    "tricube": Kernel(lambda d: (1 - d**3) ** 3, 35 / 243, 9),
    "gaussian": Kernel(lambda d: namespace(d).exp(-0.5 * d**2), 1.0, None),
}
