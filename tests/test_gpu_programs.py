"""The programs that a GPU would get, lowered for CUDA and read as text. Nothing here runs."""

import math
import re
from functools import partial

import jax
import jax.numpy as jnp
import pytest

import jaxsmooth as js
from jaxsmooth.smoothers.table import METHODS

# No other test has this length, so no program that was traced for the CPU is found in a cache.
CURVES, ROWS = 50, 201
DATA = jax.ShapeDtypeStruct((CURVES, ROWS), "float64")
MATRICES = jax.ShapeDtypeStruct((CURVES, ROWS, 31), "float64")

PROGRAMS = {name: (method, DATA) for name, method in METHODS.items()} | {
    "given_degrees": (partial(js.pade, degrees=(15, 15)), DATA),
    "pade_ttls": (partial(js.pade_ttls, degrees=(15, 15)), DATA),
    "ttls": (js.linalg.ttls, MATRICES),
    "tls": (js.linalg.tls, MATRICES),
    "tsvd": (js.linalg.tsvd, MATRICES),
    "tikhonov": (js.linalg.tikhonov, MATRICES),
    "28_knots": (partial(js.penalized_spline, knots=28), DATA),
    "linearity_test": (js.linearity_test, DATA),
    "refine": (lambda x, y: js.refine(js.smoothing_spline(x, y), x, y), DATA),
}
# These take the SVD of a matrix with a row for each B-spline, as docs/limits.md says.
LARGE_SVD = {"penalized_spline", "linearity_test"}
SLOW = {"smooth", "tls", "28_knots", "linearity_test", "refine"}

# Whether cuSOLVER takes a whole batch at once. Otherwise JAX loops over it on the host.
BATCHED = {
    "cusolver_gesvdj_ffi": lambda batch, size: size <= 32,
    "cusolver_geqrf_ffi": lambda batch, size: size <= 128 * batch,
    "cusolver_potrf_ffi": lambda batch, size: True,
    "cusolver_syevd_ffi": lambda batch, size: True,
}


@pytest.fixture(autouse=True)
def on_a_gpu(x64, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")


def unbatched_calls(function, *arguments):
    """Return every call out of XLA that is not one factorisation of a whole batch on the device.

    A host callback is such a call too, and without a GPU it makes the lowering raise.
    """
    text = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()
    calls = re.findall(r"custom_call @(\w+)\(.*: \((?:tensor<([\dx]*))?", text)
    assert len(calls) == text.count("stablehlo.custom_call")

    def batched(name, dimensions):
        shape = [int(size) for size in re.findall(r"\d+", dimensions)]
        batch = math.prod(shape[:-2])
        return name in BATCHED and batch >= CURVES and BATCHED[name](batch, max(shape[-2:]))

    return {name for name, dimensions in calls if not batched(name, dimensions)}


def allowed(name):
    return {"cusolver_gesvdj_ffi"} if name in LARGE_SVD else set()


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=pytest.mark.slow if n in SLOW else ()) for n in PROGRAMS]
)
def test_a_batch_stays_on_the_device(name):
    function, first = PROGRAMS[name]
    assert unbatched_calls(function, first, DATA) <= allowed(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in PROGRAMS if name != "linearity_test"])
def test_its_gradient_stays_on_the_device(name):
    function, first = PROGRAMS[name]

    def total(first, y):
        leaves = jax.tree.leaves(function(first, y))
        return sum(jnp.sum(leaf) for leaf in leaves if leaf.dtype == "float64")

    assert unbatched_calls(jax.grad(total, (0, 1)), first, DATA) <= allowed(name)


def test_pade_ttls_stays_on_the_device_at_any_length():
    long = jax.ShapeDtypeStruct((CURVES, 20_001), "float64")
    assert not unbatched_calls(PROGRAMS["pade_ttls"][0], long, long)


@pytest.mark.parametrize(
    "offender",
    [
        lambda a: jnp.linalg.svd(a, full_matrices=False),
        lambda a: jnp.linalg.eigvals(a[:, :31]),
        lambda a: jax.lax.map(jnp.linalg.cholesky, a[:, :31]),
    ],
    ids=["tall_svd", "eig", "loop_over_the_batch"],
)
def test_the_check_finds_what_it_looks_for(offender):
    assert unbatched_calls(offender, MATRICES)
