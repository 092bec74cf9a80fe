"""Refitting under a loss other than least squares.

With residuals r, a robust scale s and ψ the slope of the loss, smoothing the pseudo-data

    z = f + s · ψ(r / s) / E[ψ']

by least squares returns f exactly when f is a stationary point of the penalised loss (Oh, Nychka
and Lee, 2007). So any smoother can be refined, and it chooses its smoothing from z, in which the
outliers have no more pull than the loss gives them.
"""

import dataclasses
import numbers
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.tree_util import Partial

from jaxsmooth.core.driver import fit_curves
from jaxsmooth.core.fit import Fit
from jaxsmooth.core.inputs import Design, read_data
from jaxsmooth.core.sample import clean
from jaxsmooth.core.smoother import Smoother
from jaxsmooth.inference.fixed_point import Gap, fixed_point
from jaxsmooth.runtime.arrays import (
    Array,
    ArrayLike,
    as_real,
    count_of,
    epsilon,
    is_concrete,
    ratio,
)
from jaxsmooth.runtime.batching import Operand, operand
from jaxsmooth.runtime.status import Status, first_status

F = TypeVar("F", bound=Fit)
Loss: TypeAlias = Callable[[Array], Array]

_SD_PER_MAD = 1.4826
_KINK_WIDTH = 0.2  # in robust scales, on either side
_WINDOW = 13


def refine(
    fit: F,
    x: ArrayLike,
    y: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    loss: Loss | None = None,
    scale: ArrayLike | None = None,
    optimizer: Any = None,
) -> F:
    """Fit again, with the method and options of `fit`, under another loss.

    Smoothing that was automatic is chosen again, without the pull of the outliers.

    Parameters
    ----------
    fit : Fit
        From any smoother.
    x, y, weights
        As in `smoothing_spline`. Without `weights`, data of the fit's own shape keep its weights.
    loss : callable, optional
        Maps each of ``√w (y − f) / scale`` to its cost, as `optax.huber_loss` (the default),
        `optax.log_cosh` and ``pinball(tau)`` do. Kinks are rounded off over 0.2 on either side.
    scale : float or (...), optional
        In the units of y. By default, 1.48 times the median absolute deviation of the residuals.
    optimizer : optax.GradientTransformation, optional
        Drives the iteration, in units of `scale`, for at most 2,000 steps. The default takes
        secant steps, 300 at most.

    Returns
    -------
    Fit
        Of the same kind as `fit`. Its `sigma2` is the variance of the pseudo-residuals, which
        outliers do not inflate. Its status is `Status.NOT_CONVERGED` if the steps ran out.
    """
    if not isinstance(fit, Fit):
        raise TypeError(f"fit is a {type(fit).__name__}; give what one of the smoothers returned")
    if loss is None:
        import optax

        loss = optax.huber_loss
    if not callable(loss):
        raise TypeError(f"loss={loss!r} must be a function, such as optax.huber_loss")
    data = read_data(x, y, weights)
    if weights is None and data.y.shape[-1] == fit.y.shape[-1] and data.batch == fit.shape:
        data = read_data(x, y, _shared_if_equal(fit.weights))
    settings = {name: Operand(value, fit.shape) for name, value in fit.settings.items()}
    settings.pop("scale", None)
    if scale is not None:
        settings["scale"] = operand(as_real("scale", scale), 0)
    revise = _PseudoData(fit.smoother, loss, optimizer)
    return fit_curves(type(fit), fit.smoother, data, settings, revise)


def _shared_if_equal(weights: Array) -> Array:
    """Weights that the batch shares let it share the work on x too."""
    first = weights[(0,) * (weights.ndim - 1)]
    return first if is_concrete(weights) and np.all(np.equal(weights, first)) else weights


def pinball(tau: float) -> Loss:
    """Return the loss under which `refine` estimates the quantile `tau` of y at each x."""
    if not isinstance(tau, numbers.Real) or not 0 < float(tau) < 1:
        raise ValueError(f"tau={tau!r} must be a number between 0 and 1, such as 0.9")
    return _Pinball(float(tau))


@dataclasses.dataclass(frozen=True)
class _Pinball:
    tau: float

    def __call__(self, residuals: Array) -> jax.Array:
        return jnp.maximum(self.tau * residuals, (self.tau - 1) * residuals)


@dataclasses.dataclass(frozen=True)
class _PseudoData:
    """Finds the responses whose least-squares fit is one curve's refined fit."""

    smoother: Smoother
    loss: Loss
    optimizer: Any

    def __call__(self, design: Design, y: Array, settings: dict[str, Array]) -> tuple[Array, Array]:
        sample, status = clean(design, y)
        used = (design.weights > 0) & (status == 0)
        sound = jnp.where(used, y, 0)
        start = _without_spikes(sample.u, sound[sample.order], sample.w > 0)
        start = jnp.zeros_like(y).at[sample.order].set(start)
        gap_at = Partial(self._gap, design, used, sound, settings)
        pseudo, converged = fixed_point(gap_at, start, self.optimizer)
        bad_scale = jnp.logical_not(_is_scale(settings["scale"])) if "scale" in settings else False
        checks = [(bad_scale, Status.BAD_SCALE), (~converged, Status.NOT_CONVERGED)]
        return jnp.where(used, pseudo, y), first_status(checks)

    def _gap(
        self, design: Design, used: Array, y: Array, settings: dict[str, Array], pseudo: Array
    ) -> Gap:
        sample, _ = clean(design, pseudo, centre=self.smoother.centres_y)
        estimate, frame = self.smoother(sample, settings), sample.frame
        unit = estimate.form(sample.given_u) if estimate.fitted is None else estimate.fitted
        fitted = frame.level + frame.height * jnp.where(used, unit, 0)
        root_w = jnp.sqrt(jnp.where(used, design.weights / sample.weight_unit, 1))
        residuals = jnp.where(used, root_w * (y - fitted), 0)
        rounding = 30 * epsilon(y) * (frame.height + jnp.abs(frame.level) / 10)
        scale = _SD_PER_MAD * _median_and_deviation(residuals, used)[1] + rounding
        if "scale" in settings:
            given = settings["scale"]
            scale = jnp.where(_is_scale(given), given, 1) / jnp.sqrt(sample.weight_unit)
        target = fitted + scale * _influence(self.loss, residuals / scale, used) / root_w
        gap = jnp.where(used, pseudo - target, 0)
        # Data with no noise have no scale to speak of, so the curve's height is a yardstick too.
        excess = jnp.maximum(jnp.abs(root_w * gap) - rounding, 0) / (scale + 1e-4 * frame.height)
        return Gap(gap, scale, jnp.sqrt(jnp.sum(excess**2) / sample.count))


def _is_scale(value: Array) -> Array:
    return (value > 0) & jnp.isfinite(value)


def _influence(loss: Loss, residuals: Array, used: Array) -> jax.Array:
    """Return ψ / E[ψ'], by difference quotients, since a kink has all its curvature at a point."""

    def psi(at: Array) -> Array:
        # Far out, a fixed width would be lost to rounding.
        width = _KINK_WIDTH * jnp.maximum(1, jnp.abs(at) / 10)
        return (loss(at + width) - loss(at - width)) / (2 * width)

    slopes = (psi(residuals + _KINK_WIDTH) - psi(residuals - _KINK_WIDTH)) / (2 * _KINK_WIDTH)
    mean_slope = jnp.sum(jnp.where(used, slopes, 0)) / jnp.maximum(count_of(used, slopes), 1)
    least_slope = 0.01 * jnp.sum(jnp.abs(psi(jnp.array([-1, 1], residuals.dtype))))
    return ratio(psi(residuals), jnp.maximum(mean_slope, least_slope))


def _median_and_deviation(values: Array, used: Array) -> tuple[jax.Array, jax.Array]:
    """Return the median of the values in use, and their median distance from it."""
    count = jnp.maximum(jnp.sum(used), 1)

    def median(of: Array) -> jax.Array:
        ranked = jnp.sort(jnp.where(used, of, jnp.max(of)))
        return (ranked[(count - 1) // 2] + ranked[count // 2]) / 2

    centre = median(values)
    return centre, median(jnp.abs(values - centre))


def _without_spikes(u: Array, y: Array, used: Array) -> jax.Array:
    """Bridge the sorted rows that stand out from a running median (Hampel's rule).

    The least-squares fit is no place to start: an adaptive smoother may have put a narrow peak
    through an outlier, which then has no residual to give it away.
    """
    size, rows = min(_WINDOW, len(y)), jnp.arange(len(y))
    first = jnp.clip(rows - size // 2, 0, jnp.maximum(jnp.sum(used) - size, 0))
    windows = first[:, None] + jnp.arange(size)[None]
    median, deviation = jax.vmap(_median_and_deviation)(y[windows], used[windows])
    kept = used & (jnp.abs(y - median) <= 3 * _SD_PER_MAD * deviation)
    before = lax.cummax(jnp.where(kept, rows, -1))
    after = lax.cummin(jnp.where(kept, rows, len(y)), reverse=True)
    bridge = y[before] + (y[after] - y[before]) * ratio(u - u[before], u[after] - u[before])
    return jnp.where((before >= 0) & (after < len(y)), bridge, median)
