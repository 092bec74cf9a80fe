"""Monte Carlo studies: scenarios crossed with methods, scored against the true curve."""

from jaxsmooth.study import paper
from jaxsmooth.study.measures import mse, relative_error
from jaxsmooth.study.methods import batched, traced
from jaxsmooth.study.runner import FailureWarning, run
from jaxsmooth.study.scenarios import Dataset, Scenario
from jaxsmooth.study.store import load

__all__ = [
    "Dataset",
    "FailureWarning",
    "Scenario",
    "batched",
    "load",
    "mse",
    "paper",
    "relative_error",
    "run",
    "traced",
]
