"""Every test runs under strict promotion rules. x64 is off unless a test asks for `x64`."""

import os
from pathlib import Path

import jax
import pytest

jax.config.update("jax_numpy_dtype_promotion", "strict")
jax.config.update("jax_numpy_rank_promotion", "raise")


@pytest.fixture(autouse=True)
def room_to_compile():
    """Each program holds up to thousands of memory maps. Past Linux's 65,530, XLA aborts."""
    maps = Path("/proc/self/maps")
    if maps.exists() and maps.read_bytes().count(b"\n") > 40_000:
        jax.clear_caches()


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference answers, which is not part of the project."""
    folder = Path(os.environ.get("JAXSMOOTH_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        absent = pytest.fail if os.environ.get("JAXSMOOTH_REQUIRE_SHARED") else pytest.skip
        absent(f"no data in {folder}; set JAXSMOOTH_SHARED")
    return folder
