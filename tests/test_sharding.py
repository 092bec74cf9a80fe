"""Several devices and several processes. Each needs a process of its own, which runs this file."""

import functools
import os
import socket
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import jaxsmooth as js
from jaxsmooth import study
from jaxsmooth.runtime.batching import map_batch, operand
from jaxsmooth.smoothers.table import METHODS

spline = functools.partial(js.smoothing_spline, lam=1e-3)


def fragile(x, y):
    if y[0] > 0.2:
        raise ValueError("too high")
    return y


def small_study(folder):
    """Seven replications divide evenly between neither four devices nor two processes."""
    scenario = study.Scenario("wave", lambda x: np.sin(6 * x), noise=0.5, sizes=[20, 30])
    shrink = study.traced(lambda x, y: (y + jnp.mean(y)) / 2)
    methods = {"spline": spline, "shrink": shrink, "fragile": fragile}
    with pytest.warns(study.FailureWarning):
        return pd.DataFrame(study.run(scenario, methods, replications=7, folder=folder))


def check_stays_sharded(fit, axis_type, shape=(8, 30)):
    sharding = NamedSharding(
        jax.make_mesh((4,), ("curves",), (axis_type,)), PartitionSpec("curves")
    )
    x = np.linspace(0, 1, shape[-1])
    y = np.sin(6 * x) + np.random.default_rng(0).normal(0, 0.2, shape)
    with jax.enable_x64(True):
        sharded = jax.device_put(y, sharding)
        program = jax.jit(lambda y: fit(x, y)).lower(sharded).compile()
        assert "all-gather" not in program.as_text()
        assert all(
            leaf.addressable_shards[0].data.shape[0] == shape[0] // 4
            for leaf in jax.tree.leaves(program(sharded))
        )
        return x, y, sharded, program(sharded)


def running_mean(x, y):
    def one(x, y):
        return jax.lax.scan(lambda last, v: ((last + v) / 2,) * 2, 0.0, x * y)[1]

    return map_batch(one, [operand(x), operand(y)], lanes=2, dtype=y.dtype)


def check_sharded_batches():
    jax.config.update("jax_enable_x64", True)
    for axis_type, shape in [(AxisType.Auto, (8, 30)), (AxisType.Explicit, (4, 3, 30))]:
        x, y, sharded, result = check_stays_sharded(running_mean, axis_type, shape)
        np.testing.assert_allclose(result, running_mean(x, y), atol=1e-12)
        assert running_mean(x, sharded).sharding.is_equivalent_to(sharded.sharding, len(shape))
        # The gradient of an operand that all devices share is a sum over all of them.
        with jax.set_mesh(sharded.sharding.mesh):
            gradient = jax.grad(lambda x, y: jnp.sum(running_mean(x, y)))(x, sharded)
        np.testing.assert_allclose(
            gradient, y.reshape(-1, 30).sum(0) * (1 - 0.5 ** (30 - np.r_[:30]))
        )
    x, y, _, fitted = check_stays_sharded(lambda x, y: spline(x, y).fitted, AxisType.Explicit)
    np.testing.assert_allclose(fitted, spline(x, y).fitted, atol=1e-9)


def check_smoother(name):
    x, y, _, fitted = check_stays_sharded(lambda x, y: METHODS[name](x, y).fitted, AxisType.Auto)
    np.testing.assert_allclose(fitted, METHODS[name](x, y).fitted, atol=1e-6)


def join_and_run(address, rank, folder):
    jax.distributed.initialize(
        address,
        2,
        int(rank),
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )
    results = small_study(folder)
    pd.testing.assert_frame_equal(small_study(folder), results)  # from the first one's folder
    with pytest.raises(FileExistsError):  # in both, though only the first reads the folder
        study.run(study.Scenario("other", np.sin, noise=1, sizes=[9]), [fragile], folder=folder)
    assert len(results) == 2 * 3 * 7


def launch(*jobs, devices=1):
    """Run each job, a function of this file with its arguments, in a new process, side by side."""
    environment = {name: v for name, v in os.environ.items() if "proxy" not in name.lower()}
    environment |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    processes = [
        subprocess.Popen([sys.executable, __file__, function.__name__, *rest], env=environment)
        for function, *rest in jobs
    ]
    try:
        assert [process.wait(timeout=400) for process in processes] == [0] * len(jobs)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def assert_same_as_one_process(folder):
    stored = pd.DataFrame(study.load(folder))
    pd.testing.assert_frame_equal(stored, small_study(None), rtol=1e-9, atol=0)


@pytest.mark.slow
def test_four_devices_give_the_same_study(tmp_path):
    launch((small_study, tmp_path), devices=4)
    assert_same_as_one_process(tmp_path)


def test_two_processes_give_the_same_study(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    launch(*[(join_and_run, address, rank, tmp_path / rank) for rank in "01"])
    assert_same_as_one_process(tmp_path / "0")
    assert not (tmp_path / "1").exists()


def test_sharded_batches_stay_sharded():
    launch((check_sharded_batches,), devices=4)


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
def test_every_smoother_stays_sharded(name):
    launch((check_smoother, name), devices=4)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
