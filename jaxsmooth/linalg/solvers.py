"""The public solvers: checking, batching and results."""

import numbers
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxsmooth.linalg.ridge import solve_ridge
from jaxsmooth.linalg.spectrum import decompose
from jaxsmooth.linalg.truncation import BY_GCV, tsvd_path, ttls_filter_factors, ttls_path
from jaxsmooth.runtime.arrays import (
    Array,
    ArrayLike,
    as_real,
    cast,
    namespace,
    record,
    working_dtype,
)
from jaxsmooth.runtime.batching import Operand, lanes_for, map_batch, operand
from jaxsmooth.runtime.options import check_integer
from jaxsmooth.runtime.status import Status, announce, blank_unless, earliest, first_status, is_ok

MAX_UNKNOWNS = 4096
_CELLS = 2**17


@record
class Solution:
    """A regularised solution of ``A x ≈ b`` in m unknowns, or a batch of them.

    Attributes
    ----------
    solution : (..., m)
    filter_factors : (..., m)
        The share of each singular component that is kept, from the largest to the smallest.
    edf : (...)
        The effective degrees of freedom: the sum of the filter factors.
    status : (...)
        A `Status` code for each system.
    """

    solution: Array
    filter_factors: Array
    edf: Array
    status: Array

    @property
    def ok(self) -> Array:
        """Whether each system has a solution. The outputs of the others are NaN."""
        return is_ok(self.status)

    def __repr__(self) -> str:
        *batch, unknowns = self.solution.shape
        return f"{type(self).__name__}(unknowns={unknowns}, shape={tuple(batch)})"


@record
class TruncatedSolution(Solution):
    """A `Solution` at one rank.

    Attributes
    ----------
    rank : (...)
        The rank that was given or chosen, or 0 for a failed system.
    gcv_path, edf_path : (..., m)
        Entry t − 1 is rank t. A rank with no solution has infinite GCV and NaN for edf.
    """

    rank: Array
    gcv_path: Array
    edf_path: Array


@record
class TikhonovSolution(Solution):
    """A `Solution` at one λ.

    Attributes
    ----------
    lam, gcv : (...)
        The λ that was given or chosen, and ``‖A x − b‖² / (n − edf)²`` there.
    """

    lam: Array
    gcv: Array


S = TypeVar("S", bound=Solution)


def ttls(A: ArrayLike, b: ArrayLike, rank: ArrayLike | None = None) -> TruncatedSolution:
    """Solve ``A x ≈ b`` by truncated total least squares, which allows for errors in A too.

    The solution is the shortest x that solves the nearest system ``[A b]`` of the given rank.

    Parameters
    ----------
    A : (..., n, m)
    b : (..., n)
        Their batch axes broadcast. No column is centred or scaled.
    rank : int or (...), optional
        From 1 to m. By default, the one with the least ``‖A x − b‖² / (n − edf)²`` and edf < n.
    """
    A, b = _read_system(A, b)
    return _run(TruncatedSolution, _ttls, A, b, {"rank": read_rank(rank, A.shape[-1])})


def tls(A: ArrayLike, b: ArrayLike) -> TruncatedSolution:
    """Solve ``A x ≈ b`` by total least squares: `ttls` at the full rank m.

    Parameters
    ----------
    A : (..., n, m)
    b : (..., n)
    """
    A, b = _read_system(A, b)
    return _run(TruncatedSolution, _ttls, A, b, {"rank": read_rank(A.shape[-1], A.shape[-1])})


def tsvd(A: ArrayLike, b: ArrayLike, rank: ArrayLike | None = None) -> TruncatedSolution:
    """Solve ``A x ≈ b`` by least squares, keeping the largest singular values of A.

    Parameters
    ----------
    A : (..., n, m)
    b : (..., n)
    rank : int or (...), optional
        From 1 to m. By default, the one with the least ``‖A x − b‖² / (n − rank)²``.
    """
    A, b = _read_system(A, b)
    return _run(TruncatedSolution, _tsvd, A, b, {"rank": read_rank(rank, A.shape[-1])})


def tikhonov(
    A: ArrayLike, b: ArrayLike, lam: ArrayLike | None = None, *, penalty: ArrayLike | None = None
) -> TikhonovSolution:
    """Minimise ``‖A x − b‖² + lam ‖L x‖²``.

    Parameters
    ----------
    A : (..., n, m)
    b : (..., n)
    lam : float or (...), optional
        From 0 to infinity. By default, the one with the least ``‖A x − b‖² / (n − edf)²``.
    penalty : (..., k, m), optional
        The matrix L, such as one of differences. By default, the identity.
    """
    A, b = _read_system(A, b)
    penalty = np.eye(A.shape[-1]) if penalty is None else _read_matrix("penalty", penalty)
    if penalty.shape[-1] != A.shape[-1]:
        raise ValueError(
            f"penalty has shape {penalty.shape} and A has shape {A.shape}, "
            "but both must have one column for each unknown"
        )
    options = {"penalty": operand(penalty, 2)}
    options |= {} if lam is None else {"lam": operand(as_real("lam", lam), 0)}
    return _run(TikhonovSolution, _tikhonov, A, b, options)


def read_rank(rank: ArrayLike | None, unknowns: int) -> Operand:
    """Return one rank for each system. An array's entries out of range fail only their own."""
    if rank is None:
        return operand(np.asarray(BY_GCV, np.int32), 0)
    if isinstance(rank, numbers.Number | str):
        rank = check_integer("rank", rank, 1, unknowns)
    xp = namespace(rank)
    rank = xp.asarray(rank)
    if rank.dtype.kind not in "iu":
        raise TypeError(f"rank must hold whole numbers, but holds {rank.dtype}")
    return operand(xp.where((rank >= 1) & (rank <= unknowns), rank.astype(np.int32), -1), 0)


def _read_matrix(name: str, value: ArrayLike) -> Array:
    matrix = as_real(name, value)
    if matrix.ndim < 2 or matrix.size == 0:
        raise ValueError(f"{name} has shape {matrix.shape}; give a matrix that is not empty")
    check_integer(f"{name}.shape[-1]", matrix.shape[-1], 1, MAX_UNKNOWNS)
    return matrix


def _read_system(A: ArrayLike, b: ArrayLike) -> tuple[Array, Array]:
    A, b = _read_matrix("A", A), as_real("b", b)
    if b.shape[-1:] != A.shape[-2:-1] or b.size == 0:
        raise ValueError(
            f"A has shape {A.shape} and b has shape {b.shape}; give (..., n, m) and (..., n)"
        )
    return A, b


def _run(
    kind: type[S], program: Callable[..., Any], A: Array, b: Array, options: dict[str, Operand]
) -> S:
    operands = {"A": operand(A, 2), "b": operand(b)} | options
    dtype = working_dtype(b, [each.value for each in operands.values()])
    rows, unknowns = A.shape[-2:]
    fields = map_batch(
        program,
        [Operand(cast(value, dtype), batch) for value, batch in operands.values()],
        lanes=lanes_for(max(rows, unknowns, 64) * unknowns, _CELLS),
        dtype=dtype,
    )
    announce(fields["status"])
    return kind(**fields)


def _finite(*arrays: Array) -> tuple[list[jax.Array], jax.Array]:
    """Put zeros for entries that are not finite, and return the status that this earns."""
    broken = jnp.any(jnp.stack([jnp.any(~jnp.isfinite(array)) for array in arrays]))
    cleaned = [jnp.where(jnp.isfinite(array), array, 0) for array in arrays]
    return cleaned, first_status([(broken, Status.NOT_FINITE)])


def conclude(fields: dict[str, Any], solution: Array, *statuses: Array) -> dict[str, Any]:
    """Add the first failure to one system's fields as its status, and blank them if it has one."""
    overflowed = ~jnp.all(jnp.isfinite(solution))
    status = earliest(*statuses, first_status([(overflowed, Status.BREAKDOWN)]))
    if "rank" in fields:
        fields = fields | {"rank": jnp.where(is_ok(status), fields["rank"], 0)}
    return blank_unless(is_ok(status), fields) | {"status": status}


def _ttls(A: Array, b: Array, rank: Array) -> dict[str, Any]:
    (A, b), input_status = _finite(A, b)
    spectrum = decompose(jnp.column_stack([A, b]))
    path = ttls_path(spectrum)
    index, status = path.choose(rank, len(b))
    solution, filters = path.solutions[index], ttls_filter_factors(spectrum, decompose(A), index)
    fields = path.report(index, len(b)) | {"solution": solution, "filter_factors": filters}
    return conclude(fields, solution, input_status, status)


def _tsvd(A: Array, b: Array, rank: Array) -> dict[str, Any]:
    (A, b), input_status = _finite(A, b)
    path = tsvd_path(A, b)
    index, status = path.choose(rank, len(b))
    solution, filters = path.solutions[index], jnp.tri(A.shape[1], dtype=b.dtype)[index]
    fields = path.report(index, len(b)) | {"solution": solution, "filter_factors": filters}
    return conclude(fields, solution, input_status, status)


def _tikhonov(A: Array, b: Array, penalty: Array, lam: Array | None = None) -> dict[str, Any]:
    (A, b, penalty), input_status = _finite(A, b, penalty)
    fields, status = solve_ridge(A, b, penalty, lam)
    return conclude(fields, fields["solution"], input_status, status)
