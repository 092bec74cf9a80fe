"""The first pass of `pade` and `smooth`, which finds how precise each row is."""

import dataclasses
from typing import NamedTuple

from jaxsmooth.core import adaptive
from jaxsmooth.core.sample import Sample, condense
from jaxsmooth.runtime.arrays import epsilon
from jaxsmooth.runtime.derivatives import frozen_if

_COARSE_ROWS = 1280


class Pilot(NamedTuple):
    """The adaptive spline's model, and two samples whose weights are precisions.

    `fine` has the rows that the spline saw. `coarse` has few enough for dense algebra.
    """

    model: adaptive.Model
    fine: Sample
    coarse: Sample


def run(sample: Sample, freeze: bool) -> Pilot:
    """Fit the adaptive spline, and reweight the sample by the noise that it finds."""
    sample = condense(sample, adaptive.MAX_ROWS)
    model = frozen_if(freeze, adaptive.fit(sample))
    fine = dataclasses.replace(sample, w=model.weights(sample))
    coarse = condense(fine, _COARSE_ROWS)
    # Normal equations cannot follow exact data to rounding level, so they are told of some noise.
    least = frozen_if(freeze, sample.variance) * epsilon(sample.y) ** 0.5
    trust = 1 / (1 + least / model.noise.typical)
    return Pilot(model, fine, dataclasses.replace(coarse, w=coarse.w * trust))
