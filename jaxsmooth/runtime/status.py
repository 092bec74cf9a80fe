"""Per-curve outcomes, and how they reach the caller."""

import enum
import warnings
from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxsmooth.runtime.arrays import Array, is_concrete

T = TypeVar("T")


class Status(enum.IntEnum):
    """How the computation of one curve or system ended.

    Codes below 10 leave a usable result. From 10 on, every output is NaN and ``ok`` is false.
    """

    OK = 0
    OUT_OF_POLES = 1
    NOT_CONVERGED = 2
    INFINITE_X = 10
    INFINITE_Y = 11
    BAD_WEIGHT = 12
    TOO_FEW_POINTS = 13
    BAD_LAM = 14
    BAD_DF = 15
    BAD_SPAR = 16
    BAD_BANDWIDTH = 17
    BAD_KNOTS = 18
    TOO_FEW_POINTS_FOR_DEGREES = 19
    BREAKDOWN = 20
    NOT_FINITE = 21
    BAD_RANK = 22
    RANK_DEFICIENT = 23
    TIED_AT_RANK = 24
    NONGENERIC = 25
    NO_RANK = 26
    BAD_SCALE = 27
    TOO_FEW_POINTS_TO_TEST = 28

    @property
    def message(self) -> str:
        """The cause, and what to try."""
        return _MESSAGES[self]


_MESSAGES = {
    Status.OK: "ok",
    Status.OUT_OF_POLES: (
        "the fit ran out of poles while more would still have helped; "
        "smooth or smoothing_spline can follow this curve further"
    ),
    Status.NOT_CONVERGED: "the iteration stopped at its limit before it converged",
    Status.INFINITE_X: "x has an infinite value; use NaN to mark a missing row",
    Status.INFINITE_Y: "y has an infinite value; use NaN to mark a missing row",
    Status.BAD_WEIGHT: "weights has a negative or infinite value; use 0 to leave a row out",
    Status.TOO_FEW_POINTS: (
        "x has fewer than two distinct values in the rows that are not missing; a curve needs two"
    ),
    Status.BAD_LAM: "lam is negative or NaN; give a value from 0 to infinity",
    Status.BAD_DF: "df is out of reach for these data",
    Status.BAD_SPAR: "spar is not finite",
    Status.BAD_BANDWIDTH: "bandwidth must be positive and finite",
    Status.BAD_KNOTS: "knots must rise strictly, and their two ends must enclose x",
    Status.TOO_FEW_POINTS_FOR_DEGREES: (
        "x has fewer distinct values than the p + q + 1 coefficients; lower the degrees"
    ),
    Status.BREAKDOWN: "the computation overflowed; rescale the data or use float64",
    Status.NOT_FINITE: "A, b or penalty has a NaN or an infinite value; leave those rows out",
    Status.BAD_RANK: "rank must be from 1 to the number of unknowns",
    Status.RANK_DEFICIENT: (
        "the system is rank deficient: it needs a singular value that is below rounding level; "
        "truncate at a lower rank, or penalise more"
    ),
    Status.TIED_AT_RANK: (
        "the rank cuts between equal singular values, so the solution is not unique; "
        "choose another rank"
    ),
    Status.NONGENERIC: (
        "the system is non-generic: it has no total least squares solution at this rank; "
        "truncate at a lower rank"
    ),
    Status.NO_RANK: (
        "no rank gives a solution with fewer degrees of freedom than rows, so GCV cannot choose; "
        "give the rank, or more rows"
    ),
    Status.BAD_SCALE: "scale must be positive and finite",
    Status.TOO_FEW_POINTS_TO_TEST: "the test needs at least three distinct x and four rows",
}


class FitWarning(RuntimeWarning):
    """Some curves of a concrete call failed, or ended with a caveat."""


def is_ok(status: Array) -> Array:
    """Whether each status leaves a usable result."""
    return status < int(Status.INFINITE_X)


def first_status(checks: Sequence[tuple[Array, Status]]) -> jax.Array:
    """Return the code of the first check that holds, or OK."""
    status = jnp.int32(Status.OK)
    for holds, code in reversed(checks):
        status = jnp.where(holds, jnp.int32(code), status)
    return status


def earliest(*statuses: Array) -> jax.Array:
    """Return the first failure among `statuses`, or else the last caveat."""
    status = jnp.asarray(statuses[0])
    for later in statuses[1:]:
        status = jnp.where(is_ok(status) & (later != 0), later, status)
    return status


def blank_unless(ok: Array, result: T) -> T:
    """Replace every floating-point leaf of one curve's result by NaN, unless `ok`."""

    def blank(leaf: jax.Array) -> jax.Array:
        return jnp.where(ok, leaf, jnp.nan) if jnp.issubdtype(leaf.dtype, jnp.inexact) else leaf

    return jax.tree.map(blank, result)


def announce(status: Array, explain: Callable[[tuple[int, ...]], str] | None = None) -> None:
    """Raise for one concrete failure, warn once for a concrete batch, and leave tracers alone.

    `explain` words the status at an index of the batch, where the code's message is not enough.
    """
    if not is_concrete(status) or not status.any():
        return
    # Failures outrank caveats.
    index = tuple(int(i) for i in np.unravel_index(np.argmax(status), status.shape))
    message = explain(index) if explain else Status(int(status[index])).message
    if status.ndim == 0 and not is_ok(status):
        raise ValueError(message)
    if status.ndim > 0:
        failed = np.count_nonzero(~is_ok(status))
        count, outcome = (
            (failed, "failed") if failed else (np.count_nonzero(status), "have a caveat")
        )
        where = ", ".join(map(str, index))
        message = f"{count} of {status.size} fits {outcome}; see .status. At [{where}]: {message}"
    warnings.warn(message, FitWarning, stacklevel=4)
