"""The time that other libraries take for each curve, from a small sample of the same data."""

import functools
import importlib.util
import itertools
import shutil
import tempfile
from pathlib import Path

import numpy as np
from jobs import GRID, design_matrices, draw
from scipy import interpolate
from timing import MeasurementError, run, seconds, typical

SCRIPT = Path(__file__).resolve().with_name("r_times.R")
_SAMPLE = 200
_STACKED_CELLS = 2 * 10**6
# A first call this long is mostly work, so it need not be repeated.
_LONG_CALL = 2
# Beyond these lengths, one curve takes minutes.
_LONGEST = {"statsmodels": 2000, "mgcv adaptive": 10**4, "mgcv scat": 10**4, "SciPy": 10**4}


def stacked_ttls(augmented):
    """Solve each ``[A b]``, (curves, n, m + 1), by a stacked QR, one SVD of R, and GCV.

    With squared singular values λ, the last row v of V, and ``s = Σ_{j>t} vⱼ²``, rank t has
    ``RSS = Σ_{j>t} λⱼ vⱼ² / s²`` and
    ``edf = t + Σ_{j>t} Σ_{l≤t} λⱼ (vⱼ² + v_l²) / (λ_l − λⱼ) / s``.
    """
    _, singular_values, vt = np.linalg.svd(np.linalg.qr(augmented, mode="r"))
    n, m = augmented.shape[1], augmented.shape[2] - 1
    lam, v = singular_values**2, vt[:, :, -1]
    beyond = np.triu(np.ones((m, m + 1)), 1)  # row t − 1 marks the j > t
    s = v**2 @ beyond.T
    gaps = np.where(beyond > 0, lam[:, :m, None] - lam[:, None], np.inf)
    terms = lam[:, None] * (v[:, None] ** 2 + v[:, :m, None] ** 2) / gaps
    edf = np.arange(1, m + 1) + (terms.cumsum(axis=1) * beyond).sum(axis=2) / s
    gcv = np.where(edf < n, (lam * v**2) @ beyond.T / s**2 / (n - edf) ** 2, np.inf)
    dropped = beyond[gcv.argmin(axis=1)] * v
    return -(dropped[:, None] @ vt[:, :, :m])[:, 0] / (dropped * v).sum(axis=1, keepdims=True)


def stacked_pade_ttls(x, y, degree=8):
    """Return the coefficients of P-TTLS with equal degrees. LAPACK gets its columns in order."""
    powers = np.swapaxes(np.polynomial.polynomial.polyvander(x, degree), -1, -2)
    columns = np.empty((len(y), 2 * degree + 2, y.shape[1]))
    columns[:, : degree + 1], columns[:, -1] = powers, y
    np.multiply(-y[:, None], powers[..., 1:, :], out=columns[:, degree + 1 : -1])
    return stacked_ttls(np.swapaxes(columns, 1, 2))


def _numpy_pade_ttls(x, y):
    """Take the better of one stack and stacks that fit the cache."""

    def in_stacks(size):
        for start in range(0, len(y), size):
            rows = slice(start, start + size)
            stacked_pade_ttls(x[rows] if x.ndim > 1 else x, y[rows])

    return min(_warm(functools.partial(in_stacks, size)) for size in {25, len(y)}) / len(y)


def _numpy_ttls(x, y):
    matrix, b = design_matrices(x, y)
    matrix = np.broadcast_to(matrix, (*b.shape, matrix.shape[-1]))
    return _warm(lambda: stacked_ttls(np.concatenate([matrix, b[..., None]], axis=2))) / len(y)


def _pygam(x, y):
    from pygam import LinearGAM, s

    return lambda: LinearGAM(s(0, n_splines=40)).gridsearch(x[:, None], y, progress=False)


def _statsmodels(x, y):
    from statsmodels.nonparametric.kernel_regression import KernelReg

    return lambda: KernelReg(y, x, "c").fit()


def _scikit_learn(x, y):
    from sklearn.linear_model import RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import SplineTransformer

    model = make_pipeline(SplineTransformer(38), RidgeCV(np.logspace(-4, 3, 20)))
    return lambda: model.fit(x[:, None], y).predict(x[:, None])


def _scipy_spline(x, y):
    return interpolate.make_interp_spline(GRID, np.interp(GRID, x, y))


_STACKED = {"NumPy P-TTLS": _numpy_pade_ttls, "NumPy TTLS": _numpy_ttls}
# The module that each needs, and a function that prepares its call on one curve.
_LOOPED = {
    "SciPy": ("scipy", lambda x, y: functools.partial(interpolate.make_smoothing_spline, x, y)),
    "SciPy evaluate": ("scipy", lambda x, y: functools.partial(_scipy_spline(x, y), x)),
    "SciPy integrate": (
        "scipy",
        lambda x, y: functools.partial(_scipy_spline(x, y).integrate, 0.1, 0.9),
    ),
    "pyGAM": ("pygam", _pygam),
    "statsmodels": ("statsmodels", _statsmodels),
    "scikit-learn": ("sklearn", _scikit_learn),
}


def peer_seconds(peer, cell, cap=None):
    """Return the time that `peer` needs for all of a cell's curves, none of their rows missing."""
    if cell.n > _LONGEST.get(peer, np.inf):
        raise MeasurementError(f"{peer} is not run beyond {_LONGEST[peer]} points")
    stacked = peer in _STACKED
    sample = min(cell.curves, max(_STACKED_CELLS // cell.n, 1), np.inf if stacked else _SAMPLE)
    layout = "shared" if stacked and cell.layout == "shared" else "own"
    each = _per_curve(peer, cell.n, sample, layout, cap)
    if isinstance(each, MeasurementError):
        raise each
    return cell.curves * each


def r_seconds(peer, x, y, *, budget=1.0, cap=None):
    """Return the times of R's fits to the rows of x and y in turn, for about `budget` seconds."""
    if shutil.which("Rscript") is None:
        raise MeasurementError(
            "R is missing: install r-base-core, r-cran-mgcv and r-cran-kernsmooth"
        )
    with tempfile.NamedTemporaryFile() as file:
        np.stack([x, y], axis=1).tofile(file.name)
        command = ["Rscript", SCRIPT, peer, file.name, y.shape[1], budget, _LONG_CALL]
        return np.array(run(command, cap=cap).split(), float)


@functools.cache
def _per_curve(peer, n, sample, layout, cap):
    """A failure is returned, so that it too is remembered."""
    x, y = draw(n, sample, layout)
    y = np.atleast_2d(y)
    if peer in _STACKED:
        return _STACKED[peer](x, y)
    x = np.atleast_2d(x)
    if peer not in _LOOPED:
        try:
            return np.median(r_seconds(peer, x, y, cap=cap))
        except MeasurementError as error:
            return error
    module, prepare = _LOOPED[peer]
    if importlib.util.find_spec(module) is None:
        return MeasurementError(f"{peer} is missing: install the benchmarks dependency group")
    calls = itertools.cycle([prepare(*curve) for curve in zip(x[:10], y[:10], strict=True)])
    try:
        return _warm(lambda: next(calls)())
    except ValueError as error:  # SciPy refuses close points
        return MeasurementError(f"{peer} failed: {error}")


def _warm(call):
    first = seconds(call)
    return first if first > _LONG_CALL else typical(call)
