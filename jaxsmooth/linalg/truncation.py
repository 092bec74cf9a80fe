"""Truncated total least squares and the truncated SVD of one system, at every rank at once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsmooth.linalg.dense import gram_factor, solve_lower
from jaxsmooth.linalg.spectrum import Spectrum, cuts, decompose, dropped_parts
from jaxsmooth.runtime.arrays import Array, epsilon, ratio
from jaxsmooth.runtime.status import Status, earliest, first_status

BY_GCV = 0  # in place of a rank


class Path(NamedTuple):
    """Entry t − 1 of each field is rank t. Where `status` is not OK, the numbers are harmless."""

    solutions: Array
    rss: Array
    edf: Array
    status: Array

    def gcv(self, rows: Array) -> jax.Array:
        """Return ``rss / (rows − edf)²``, or infinity at a rank with no solution."""
        return ratio(self.rss, jnp.where(self.status == 0, (rows - self.edf) ** 2, 0), jnp.inf)

    def choose(self, rank: Array, rows: Array) -> tuple[jax.Array, jax.Array]:
        """Return the index of `rank`, or of GCV's minimum for `BY_GCV`, and its status."""
        leaves_freedom = self.edf < rows * (1 - epsilon(self.edf) ** 0.5)
        gcv, automatic = jnp.where(leaves_freedom, self.gcv(rows), jnp.inf), rank == BY_GCV
        index = jnp.where(automatic, jnp.argmin(gcv).astype(rank.dtype), rank - 1)
        index = jnp.clip(index, 0, len(gcv) - 1)
        refusal = first_status(
            [
                ((rank < 0) | (rank > len(gcv)), Status.BAD_RANK),
                (automatic & jnp.isinf(gcv[index]), Status.NO_RANK),
            ]
        )
        return index, earliest(refusal, self.status[index])

    def report(self, index: Array, rows: Array) -> dict[str, Array]:
        """Return the statistics that every truncated result has."""
        return {
            "rank": index + 1,
            "edf": self.edf[index],
            "gcv_path": self.gcv(rows),
            "edf_path": jnp.where(self.status == 0, self.edf, jnp.nan),
        }


def ttls_path(spectrum: Spectrum) -> Path:
    """Solve ``A x ≈ b`` by TTLS at every rank, from ``decompose([A b])``.

    With λ the squared singular values, v the last row of V, and ``s = Σ_{j>t} vⱼ²``::

        x(t)   = −V[:-1, t:] v[t:] / s
        RSS(t) = Σ_{j>t} λⱼ vⱼ² / s²
        edf(t) = t + Σ_{j>t} Σ_{l≤t} λⱼ (vⱼ² + vₗ²) / (λₗ − λⱼ) / s
    """
    squares, last, parts = spectrum.squares, spectrum.vectors[-1], dropped_parts(spectrum)
    kept, dropped = cuts(len(last), last.dtype)
    # v is known to about rounding / gap, and the solution divides by it.
    generic = parts[:, -1] * jnp.diff(spectrum.values) ** 2 > spectrum.rounding**2
    status = earliest(_cut_status(spectrum), first_status([(~generic, Status.NONGENERIC)]))
    inverse_s = ratio(jnp.ones_like(last[1:]), jnp.where(status == 0, parts[:, -1], 0))
    # Zero in value. Its derivative is how ties move λⱼvⱼ² beyond what λ and v show.
    among_ties = spectrum.tied & ~np.eye(len(last), dtype=bool)
    hidden = last * (jnp.where(among_ties, spectrum.change, 0) @ last)
    shares, inverse_gaps = last**2, spectrum.inverse_gaps
    pairs = squares[None] * (shares[None] + shares[:, None])
    pairs += (squares[:, None] * hidden[None] - hidden[:, None] * squares[None]) * inverse_gaps
    excess = jnp.sum((kept @ (pairs * inverse_gaps)) * dropped, axis=1)
    rss = dropped @ (squares * shares + hidden) * (inverse_s * spectrum.scale) ** 2
    solutions = -parts[:, :-1] * inverse_s[:, None]
    return Path(solutions, rss, kept.sum(axis=1) + excess * inverse_s, status)


def ttls_filter_factors(spectrum: Spectrum, of_a: Spectrum, index: Array) -> jax.Array:
    """Return ``fᵢ = Σ_{j>t} (vⱼ²/s) σᵢ² / (σᵢ² − λⱼ)`` for the singular values σ of A.

    The sum over all j is zero. So past the cut, where σᵢ² lies among the dropped λ, it is taken
    over the kept ones and negated (Fierro, Golub, Hansen and O'Leary, 1997).
    """
    own = of_a.squares[:, None] * (of_a.scale / spectrum.scale) ** 2
    shares = spectrum.vectors[-1] ** 2
    dropped = jnp.arange(len(shares), dtype=index.dtype) > index
    across = dropped[:-1, None] != dropped[None]
    distances = jnp.where(across, jnp.abs(own - spectrum.squares[None]), 0)
    total = jnp.sum(ratio(own * shares[None], distances), axis=1)
    return ratio(total, dropped_parts(spectrum)[index, -1])


def tsvd_path(matrix: Array, rhs: Array) -> Path:
    """Solve ``A x ≈ b`` by least squares in the span of the first t right vectors, for every t.

    Orthogonalising A V again, where dividing by the singular values would give the same numbers,
    makes the derivative depend on those spans alone.
    """
    spectrum = decompose(matrix)
    sound = spectrum.values > spectrum.rounding
    directions = jnp.where(sound[None], spectrum.vectors, 0)
    images = matrix @ directions / spectrum.scale
    lower = gram_factor(jnp.vstack([images, jnp.diag(~sound).astype(rhs.dtype)]))
    basis = solve_lower(lower, images.T)
    components = basis @ rhs
    components += basis @ (rhs - components @ basis)
    kept = np.tri(len(sound), dtype=rhs.dtype)
    rss = jnp.sum((rhs - components @ basis) ** 2) + (1 - kept) @ components**2
    solutions = directions @ solve_lower(lower, kept.T * components[:, None], transposed=True)
    at_full_rank = first_status([(~sound[-1:], Status.RANK_DEFICIENT)])
    status = jnp.append(_cut_status(spectrum), at_full_rank)
    return Path(solutions.T / spectrum.scale, rss, jnp.asarray(kept.sum(axis=1)), status)


def _cut_status(spectrum: Spectrum) -> jax.Array:
    """Say whether the cut after each value but the last defines a subspace."""
    return first_status(
        [
            (spectrum.values[:-1] <= spectrum.rounding, Status.RANK_DEFICIENT),
            (jnp.diagonal(spectrum.tied, 1), Status.TIED_AT_RANK),
        ]
    )
