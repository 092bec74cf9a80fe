"""What the speed benchmarks time: generated data, and our calls on them."""

import functools
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

import jaxsmooth as js
from jaxsmooth.core.criteria import CRITERIA, RESIDUAL_CRITERIA
from jaxsmooth.smoothers.kernel.kernels import KERNELS
from jaxsmooth.smoothers.penalized_spline import BASES
from jaxsmooth.smoothers.table import METHODS

LAYOUTS = ("shared", "own", "missing")
COMMAND = (sys.executable, "-m", "jaxsmooth.cli")
GRID = np.linspace(0.01, 0.99, 100)
# The peer that fits the most similar model. A method that is not listed meets `smooth.spline`.
RIVALS = {
    "smooth": "mgcv adaptive",
    "pade": "mgcv adaptive",
    "penalized_spline": "mgcv gam",
    "kernel_regression": "KernSmooth",
}


class Job(NamedTuple):
    """``prepare(x, y)`` does the work that is not timed, and returns the call that is."""

    prepare: Callable
    peers: tuple[str, ...] = ()
    batches: bool = True


def draw(n, curves=1, layout="shared"):
    """Return a noisy wave with a peak, at uneven x. One curve has no batch axis."""
    rng = np.random.default_rng(0)
    shape = (curves, n) if curves > 1 else (n,)
    x = np.sort(rng.uniform(size=n if layout == "shared" else shape))
    y = rng.normal(0, 0.2, shape)
    y += np.sin(2 * np.pi * x) + np.exp(-(((x - 0.6) / 0.05) ** 2))
    if layout == "missing":
        y[rng.uniform(size=shape) < 0.1] = np.nan
    return x, y


def design_matrices(x, y, columns=12):
    """Return a Chebyshev regression for each curve. A missing row is a row of zeros."""
    known = np.isfinite(y)
    matrix = np.polynomial.chebyshev.chebvander(2 * x - 1, columns - 1)
    return (matrix if known.all() else matrix * known[..., None]), np.where(known, y, 0)


def _fit(function, **options):
    return lambda x, y: functools.partial(function, x, y, **options)


def _after_fit(method, use):
    return lambda x, y: functools.partial(use, method(x, y), x, y)


def _loss(method, transform):
    def prepare(x, y):
        program = jax.jit(transform(lambda y: (method(x, y)(GRID) ** 2).sum()))

        def call():
            with jax.enable_x64(True):
                return program(y)

        return call

    return prepare


def _solve(solver):
    return lambda x, y: functools.partial(solver, *design_matrices(x, y))


def _regressor(method):
    def prepare(x, y):
        from jaxsmooth.sklearn import SmoothRegressor

        feature, target = x[np.isfinite(y), None], y[np.isfinite(y)]
        return lambda: SmoothRegressor(method).fit(feature, target).predict(feature)

    return prepare


def _command(method):
    """Fit a long table, from file to file, in the worker's temporary folder."""

    def prepare(x, y):
        curve = np.arange(y.size) // y.shape[-1]
        table = np.column_stack([np.broadcast_to(x, y.shape).ravel(), y.ravel(), curve])
        np.savetxt("in.csv", table, "%.9g", ",", header="x,y,curve", comments="")
        command = [*COMMAND, "fit", "in.csv", "--method", method, "--output", "out.csv"]
        command += ["--by", "curve"] if y.ndim > 1 else []
        # The command's own cache, but an empty one: the first call fills it for the later ones.
        environment = {k: v for k, v in os.environ.items() if "COMPILATION_CACHE" not in k}
        environment["XDG_CACHE_HOME"] = str(Path.cwd())
        return lambda: subprocess.check_call(command, env=environment, stdout=subprocess.DEVNULL)

    return prepare


def _method_jobs(name, method):
    rival = RIVALS.get(name, "smooth.spline")
    uses = {
        "evaluate": (lambda fit, x, y: fit(x), "SciPy evaluate"),
        "derivative": (lambda fit, x, y: fit(x, deriv=1), "SciPy evaluate"),
        "integrate": (lambda fit, x, y: fit.integrate(0.1, 0.9), "SciPy integrate"),
        "pointwise": (lambda fit, x, y: fit.interval(GRID), "mgcv predict"),
        "simultaneous": (lambda fit, x, y: fit.interval(GRID, kind="simultaneous"),),
        "prediction": (lambda fit, x, y: fit.interval(GRID, kind="prediction"), "mgcv predict"),
    }
    if method is not js.kernel_regression:
        uses["refine"] = (js.refine, "mgcv scat")
    jobs = {f" {use}": Job(_after_fit(method, f), tuple(peer)) for use, (f, *peer) in uses.items()}
    jobs |= {
        " value": Job(_loss(method, lambda loss: loss)),
        " gradient": Job(_loss(method, jax.value_and_grad)),
        " sklearn": Job(_regressor(name), ("scikit-learn",), batches=False),
        " command": Job(_command(name)),
    }
    fit = {"": Job(_fit(method), (rival,))}
    return {name + use: job for use, job in (fit | jobs).items()}


def _option_jobs():
    families = {
        "smoothing_spline": {"criterion": CRITERIA, "lam": [1e-4], "df": [12], "knots": [40]},
        "penalized_spline": {"criterion": CRITERIA, "basis": BASES, "knots": ["search"]},
        "kernel_regression": {
            "criterion": RESIDUAL_CRITERIA,
            "kernel": KERNELS,
            "degree": [0, 2],
            "bandwidth": [0.05],
        },
        "pade": {"degrees": [(3, 3), (6, 6)]},
    }
    return {
        f"{name} {option}={value}": Job(
            _fit(METHODS[name], **{option: value}), (RIVALS.get(name, "smooth.spline"),)
        )
        for name, options in families.items()
        for option, values in options.items()
        for value in values
    }


JOBS = {
    **{key: job for entry in METHODS.items() for key, job in _method_jobs(*entry).items()},
    **_option_jobs(),
    # A cubic basis has four terms more than it has interior knots.
    "penalized_spline 40 terms": Job(
        _fit(js.penalized_spline, knots=36, criterion="gcv"), ("mgcv gam",)
    ),
    "pade_ttls": Job(_fit(js.pade_ttls, degrees=(8, 8)), ("NumPy P-TTLS",)),
    "linearity_test": Job(_fit(js.linearity_test), ("R anova",)),
    **{
        f"linalg {name}": Job(_solve(getattr(js.linalg, name)), ("NumPy TTLS",))
        for name in ("ttls", "tls", "tsvd", "tikhonov")
    },
}
