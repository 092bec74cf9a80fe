"""The P-TTLS estimator of Ahmed, Aydin and Yilmaz (2020), exactly as published."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsmooth.core.inputs import common_batch, read_data
from jaxsmooth.linalg.polynomials import horner, roots
from jaxsmooth.linalg.solvers import conclude, read_rank
from jaxsmooth.linalg.spectrum import decompose
from jaxsmooth.linalg.truncation import ttls_filter_factors, ttls_path
from jaxsmooth.runtime.arrays import (
    Array,
    ArrayLike,
    as_real_or_days,
    cast,
    count_of,
    is_concrete,
    namespace,
    ratio,
    record,
    working_dtype,
)
from jaxsmooth.runtime.batching import Operand, lanes_for, map_batch, operand, pad, padded_length
from jaxsmooth.runtime.options import check_degrees
from jaxsmooth.runtime.status import announce, blank_unless, is_ok
from jaxsmooth.smoothers.pade_ttls_system import clean, ends, square_factor, system

MAX_DEGREE = 20
_FLOAT64 = np.dtype(np.float64)
_CELLS = 2**17
# A curve's small matrices take as much room as this many rows.
_SMALLEST_LOAD = 1024


@record
class PadeTTLS:
    """The TTLS solution of the linearised system ``A(x) − y (B(x) − 1) ≈ y``, or a batch of them.

    This is not a smooth of y, so it has no ``fitted``: `linearized` contains y, and `curve` often
    has poles. Below, ``...`` is the shape of the batch, and m = p + q + 1.

    Attributes
    ----------
    numerator, denominator : (..., p + 1), (..., q + 1)
        A and B in ascending powers of x, with ``denominator[..., 0] = 1``.
    rank, edf : (...)
        The rank that was given or chosen, and the sum of its filter factors.
    gcv_path, edf_path : (..., m)
        Entry t − 1 is rank t. A rank with no solution has infinite GCV and NaN for edf.
    sigma2 : (...)
        ``‖linearized − y‖² / (n − m)``, as in the paper. It does not estimate the noise in y.
    relative_error : (...)
        ``‖linearized − y‖ / ‖y‖``.
    status : (...)
        A `Status` code for each curve.
    x, y, weights : (..., n)
        The data. Missing rows have weight 0.
    """

    numerator: Array
    denominator: Array
    rank: Array
    edf: Array
    gcv_path: Array
    edf_path: Array
    sigma2: Array
    relative_error: Array
    status: Array
    x: Array
    y: Array
    weights: Array

    @property
    def degrees(self) -> tuple[int, int]:
        """(p, q)."""
        return self.numerator.shape[-1] - 1, self.denominator.shape[-1] - 1

    @property
    def ok(self) -> Array:
        """Whether each curve has a result. The outputs of the others are NaN."""
        return is_ok(self.status)

    @property
    def linearized(self) -> Array:
        """The paper's fitted values ``Xβ``, (..., n). Each contains its own y, and so its noise."""
        return self._compute(_linearized, self.x, self.y)[..., : self.y.shape[-1]]

    @property
    def has_pole(self) -> Array:
        """Whether B has a zero in the range of the data, (...)."""
        return self._compute(_has_pole, self.x, self.weights)

    @property
    def filter_factors(self) -> Array:
        """The share of each singular component of X that the solution keeps, (..., m)."""
        return self._compute(_filter_factors, self.x, self.y, self.weights)

    def curve(self, x_new: ArrayLike) -> Array:
        """Evaluate ``A / B``, poles and all, at points that broadcast as those of a `Fit` do."""
        points, _ = as_real_or_days("x_new", x_new)
        common_batch({"the fit": self.status.shape, "x_new": points.shape[:-1]})
        values = self._compute(_quotient, points if points.ndim else points[None])
        return values[..., : points.shape[-1]] if points.ndim else values[..., 0][()]

    def _compute(self, program: Any, *columns: Array) -> Array:
        _require_float64(self.numerator, columns)
        answer = _Answer(self.numerator, self.denominator, self.rank, self.ok)
        operands = [*_padded(columns, is_concrete(answer)), Operand(answer, self.status.shape)]
        return _run(program, operands)

    def __repr__(self) -> str:
        if self.status.shape or not is_concrete(self.edf):
            return f"PadeTTLS(degrees={self.degrees}, shape={self.status.shape})"
        return f"PadeTTLS(degrees={self.degrees}, rank={self.rank}, edf={self.edf:.3g})"


def pade_ttls(
    x: ArrayLike,
    y: ArrayLike,
    *,
    degrees: tuple[int, int],
    rank: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> PadeTTLS:
    """Solve the linearised Padé system by truncated total least squares.

    Nothing is centred or scaled, so the answer depends on the units of x and y. For a smooth
    curve, use `pade`.

    Parameters
    ----------
    x : (n,) or (..., n)
    y : (..., n)
        In float64. A NaN in x or y is a missing row.
    degrees : (int, int)
        The degrees p of the numerator and q of the denominator, each at most 20.
    rank : int or (...), optional
        From 1 to p + q + 1. By default, the one with the least GCV.
    weights : (n,) or (..., n), optional
        Each row of the system is multiplied by the root of its weight.
    """
    degrees = check_degrees(degrees, MAX_DEGREE)
    data, ranks = read_data(x, y, weights), read_rank(rank, sum(degrees) + 1)
    batch = common_batch({"the data": data.batch, "rank": ranks.batch})
    _require_float64(data.y, data.x, data.weights, ranks.value)
    columns = _padded(data[:3], is_concrete(ranks.value))
    fields = _run(_Solve(degrees), [*columns, ranks])
    announce(fields["status"])
    n = data.y.shape[-1]
    x, y, weights = (namespace(a).broadcast_to(a[..., :n], (*batch, n)) for a, _ in columns)
    return PadeTTLS(x=x, y=y, weights=weights, **fields)


def _require_float64(leader: Array, *others: Any) -> None:
    if working_dtype(leader, *others) != _FLOAT64:
        raise ValueError(
            "pade_ttls needs float64, because float32 cannot tell the powers of x apart. Give y as "
            "a NumPy float64 array, or, under jit, vmap or grad, switch x64 on with "
            "jax.config.update('jax_enable_x64', True). pade works in float32."
        )


def _padded(columns: tuple[Array, ...], concrete: bool) -> list[Operand]:
    n = columns[0].shape[-1]
    length = padded_length(n) if concrete and is_concrete(columns) else max(n, 2)
    return [operand(pad(cast(column, _FLOAT64), length, 0)) for column in columns]


def _run(program: Any, operands: list[Operand]) -> Any:
    lanes = lanes_for(max(operands[0].value.shape[-1], _SMALLEST_LOAD), _CELLS)
    return map_batch(program, operands, lanes=lanes, dtype=_FLOAT64)


@dataclasses.dataclass(frozen=True)
class _Solve:
    degrees: tuple[int, int]

    def __call__(self, x: Array, y: Array, weights: Array, rank: Array) -> dict[str, Array]:
        rows, input_status = clean(x, y, weights, self.degrees)
        path = ttls_path(decompose(system(rows, self.degrees), square_factor(rows, self.degrees)))
        count = count_of(rows.w > 0, y)
        index, status = path.choose(rank, count)
        solution, rss = path.solutions[index], path.rss[index]
        numerator, denominator = jnp.split(solution, [self.degrees[0] + 1])
        share = ratio(rss, rows.w @ rows.y**2)
        fields = path.report(index, count) | {
            "numerator": numerator,
            "denominator": jnp.pad(denominator, (1, 0), constant_values=1),
            "sigma2": ratio(rss, count - len(solution), jnp.nan),
            "relative_error": jnp.where(share > 0, jnp.sqrt(jnp.where(share > 0, share, 1)), 0),
        }
        return conclude(fields, solution, input_status, status)


@record
class _Answer:
    """What the quantities that are computed on access need of a result."""

    numerator: Array
    denominator: Array
    rank: Array
    ok: Array

    def polynomials(self, x: Array) -> tuple[jax.Array, jax.Array]:
        """Return A(x) and B(x). A failed curve has harmless ones, to keep NaN from gradients."""
        a, b = jnp.where(self.ok, self.numerator, 0), jnp.where(self.ok, self.denominator, 0)
        return horner(a, x), horner(b.at[0].set(1), x)


def _quotient(x: Array, answer: _Answer) -> jax.Array:
    known = jnp.isfinite(x) & answer.ok
    a, b = answer.polynomials(jnp.where(known, x, 0))
    return blank_unless(known, a / b)


def _linearized(x: Array, y: Array, answer: _Answer) -> jax.Array:
    known = jnp.isfinite(x) & jnp.isfinite(y) & answer.ok
    a, b = answer.polynomials(jnp.where(known, x, 0))
    return blank_unless(known, a - jnp.where(known, y, 0) * (b - 1))


def _has_pole(x: Array, weights: Array, answer: _Answer) -> jax.Array:
    """Compare B's signs at the ends and the turning points, which needs no tolerance."""
    x, answer = lax.stop_gradient((x, answer))
    if len(answer.denominator) == 1:
        return jnp.zeros_like(answer.ok)
    low, high = ends(x, weights > 0)
    turns = roots(jnp.polyder(answer.denominator[::-1])[::-1]).real
    _, b = answer.polynomials(jnp.hstack([low, high, jnp.clip(turns, low, high)]))
    return answer.ok & (jnp.min(b) <= 0) & (jnp.max(b) >= 0)


def _filter_factors(x: Array, y: Array, weights: Array, answer: _Answer) -> jax.Array:
    degrees = len(answer.numerator) - 1, len(answer.denominator) - 1
    rows, _ = clean(x, y, weights, degrees)
    matrix, factor = system(rows, degrees), square_factor(rows, degrees)
    of_x = decompose(matrix[:, :-1], factor[:, :-1])
    factors = ttls_filter_factors(decompose(matrix, factor), of_x, answer.rank - 1)
    return blank_unless(answer.ok, factors)
