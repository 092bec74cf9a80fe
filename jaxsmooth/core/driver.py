"""The one wrapper that takes a smoother of one clean curve to any input."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxsmooth.core.curve import Curve
from jaxsmooth.core.fit import Fit
from jaxsmooth.core.inputs import Data, Design, arrange, common_batch
from jaxsmooth.core.sample import Sample, clean
from jaxsmooth.core.smoother import Estimate, Smoother
from jaxsmooth.runtime.arrays import Array, cast, is_concrete, namespace, ratio, working_dtype
from jaxsmooth.runtime.batching import (
    SHORT_LENGTHS,
    Operand,
    Shortcut,
    lanes_for,
    map_batch,
    operand,
    pad,
    padded_length,
)
from jaxsmooth.runtime.status import Status, announce, blank_unless, earliest, first_status, is_ok

F = TypeVar("F", bound=Fit)


# From one curve's design, y and settings, the responses to smooth in place of y, and a status.
Revision: TypeAlias = Callable[[Design, Array, dict[str, Array]], tuple[Array, Array]]


def fit_curves(
    kind: type[F],
    smoother: Smoother,
    data: Data,
    settings: dict[str, Operand],
    revise: Revision | None = None,
) -> F:
    """Fit every curve of `data`, and raise or warn about those that failed."""
    batch = common_batch({"the data": data.batch} | {k: v.batch for k, v in settings.items()})
    others = [setting.value for setting in settings.values()]
    design, y = padded_rows(data, others, smoother.short_lengths)
    n, length, dtype = data.y.shape[-1], y.shape[-1], y.dtype
    settings = {name: Operand(cast(value, dtype), axes) for name, (value, axes) in settings.items()}
    lanes = lanes_for(length, smoother.cells)
    alone = min(lanes, math.prod(batch)) == 1
    program = _FitOne(smoother, tuple(settings), data.dates, revise, alone)
    result = map_batch(
        program,
        [design, operand(y), *settings.values()],
        lanes=lanes,
        dtype=dtype,
        shortcut=program.shortcut,
    )

    def per_curve(array: Array, axes: tuple[int, ...]) -> Array:
        shape = batch + array.shape[len(axes) :]
        return array if shape == array.shape else namespace(array).broadcast_to(array, shape)

    fit = kind(
        x=per_curve(data.x.copy(), data.x.shape[:-1]),
        y=per_curve(y[..., :n], y.shape[:-1]),
        weights=per_curve(design.value.weights[..., :n], design.batch),
        position=per_curve(design.value.position[..., :n], design.batch),
        fitted=result.pop("fitted")[..., :n],
        settings={name: per_curve(value.copy(), axes) for name, (value, axes) in settings.items()},
        smoother=smoother,
        **result,
    )
    announce(fit.status, lambda index: (fit[index] if index else fit).message)
    return fit


def padded_rows(
    data: Data, others: Sequence[Array] = (), short_lengths: tuple[int, ...] = SHORT_LENGTHS
) -> tuple[Operand, Array]:
    """Return the designs and y, at the length and precision that they and `others` call for."""
    dtype = working_dtype(data.y, data.x, data.weights, others)
    n = data.y.shape[-1]
    length = padded_length(n, short_lengths) if is_concrete(data[:3], others) else max(n, 2)
    return arrange(data.x, data.weights, length, dtype), pad(cast(data.y, dtype), length, 0)


@dataclasses.dataclass(frozen=True)
class _FitOne:
    """The compiled program for one curve. It returns the fields of the fit that it computes."""

    smoother: Smoother
    setting_names: tuple[str, ...]
    dates: bool
    revise: Revision | None
    alone: bool

    @property
    def shortcut(self) -> Shortcut | None:
        if self.revise or (smaller := self.smoother.shortcut) is None:
            return None
        return Shortcut(
            dataclasses.replace(self, smoother=smaller),
            suffices=lambda result: bool(np.all(result["status"] != Status.NOT_CONVERGED)),
        )

    def __call__(self, design: Design, y: Array, *values: Array) -> dict[str, Any]:
        settings = dict(zip(self.setting_names, values, strict=True))
        y, *caveat = self.revise(design, y, settings) if self.revise else (y,)
        sample, status = clean(design, y, centre=self.smoother.centres_y)
        estimate = self.smoother(dataclasses.replace(sample, alone=self.alone), settings)
        fitted = estimate.form(sample.given_u) if estimate.fitted is None else estimate.fitted
        sigma2 = _residual_variance(sample, estimate, fitted)
        broke = ~jnp.isfinite(jnp.sum(jnp.where(design.weights > 0, fitted, 0)))
        overflow = first_status([(broke, Status.BREAKDOWN)])
        status = earliest(status, estimate.status, *caveat, overflow)
        ok, frame = is_ok(status), sample.frame
        fitted = jnp.where(
            jnp.isfinite(design.position), frame.level + frame.height * fitted, np.nan
        )
        frame = dataclasses.replace(frame, level=jnp.where(ok, frame.level, np.nan))
        numbers = {"fitted": fitted, "edf": estimate.edf, "sigma2": sigma2, **estimate.details}
        return {
            "curve": Curve(frame, estimate.form, self.dates),
            "n_used": jnp.sum(design.weights > 0, dtype=jnp.int32),
            "status": status,
            **blank_unless(ok, numbers),
        }


def _residual_variance(sample: Sample, estimate: Estimate, fitted: Array) -> jax.Array:
    residuals = jnp.where(sample.w > 0, sample.y - fitted[sample.order], 0)
    rss = jnp.sum(sample.w * residuals**2) * sample.weight_unit * sample.frame.height**2
    spare = sample.count - estimate.edf
    return ratio(rss, jnp.where(spare > 1e-6, spare, 0))
