"""Measuring our calls, each group of them in a new process. It needs Linux.

The process that prints the results never starts a JAX backend, so it takes no memory from a GPU.
"""

import json
import os
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jobs import JOBS, draw

NO_CACHE = {"JAX_ENABLE_COMPILATION_CACHE": "false"}
_DEVICE = "import jax; print(f'jax {jax.__version__} on', jax.devices()[0].device_kind)"


class Cell(NamedTuple):
    """A job at one size. With several `lengths`, one call fits a curve of each in turn."""

    job: str
    n: int
    curves: int = 1
    layout: str = "shared"
    lengths: tuple[int, ...] = ()

    def __str__(self):
        size = f"{self.curves} x {self.n}, {self.layout}" if self.curves > 1 else f"n = {self.n}"
        return f"{self.job}, {size}"


class Measurement(NamedTuple):
    """Times are in seconds and sizes in GB. `peak` is the process's, up to the end of the cell."""

    first: float
    later: float
    compiles: int
    peak: float
    device_peak: float
    input: float


class MeasurementError(Exception):
    """A process failed, or ran out of time."""


def device():
    """Describe what the measurements run on."""
    return f"{run([sys.executable, '-c', _DEVICE]).strip()}, {len(os.sched_getaffinity(0))} cores"


def run(command, environment=None, *, cap=None, cores=None):
    """Return the output of a command, run in a temporary folder on the first `cores` cores."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            ["taskset", "--cpu-list", ",".join(map(str, allowed)), *map(str, command)],
            cwd=folder,
            env=os.environ | (environment or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,  # so that the cap also stops what the process has started
        ) as process,
    ):
        try:
            output, errors = process.communicate(timeout=cap)
        except subprocess.TimeoutExpired:
            raise MeasurementError(f"over {cap:g} s") from None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise MeasurementError([f"exit status {process.returncode}", *errors.splitlines()][-1])
    return output


def measure(cells, environment=None, *, cap=None, cores=None):
    """Measure the cells in order, in one new process."""
    command = [sys.executable, Path(__file__).resolve(), json.dumps(cells)]
    output = run(command, environment, cap=cap, cores=cores)
    return [Measurement(*values) for values in json.loads(output)]


def seconds(call):
    """Return the time of one call, with any work that it leaves on a device."""
    start = time.perf_counter()
    jax.block_until_ready(call())
    return time.perf_counter() - start


def typical(call, times=(), budget=0.5):
    """Return the median time of a warm call, repeating it until `budget` seconds are spent."""
    times = list(times)
    while sum(times) < budget:
        times.append(seconds(call))
    return statistics.median(times)


def show(time):
    """Write a time in the unit that suits it."""
    return f"{time:.3g} s" if time >= 0.9995 else f"{1000 * time:.3g} ms"


def _measure_here(cell):
    data = [draw(n, cell.curves, cell.layout) for n in cell.lengths or [cell.n]]
    calls = [JOBS[cell.job].prepare(x, y) for x, y in data]
    compiles = []

    def listen(event, duration, **_):
        if event == "/jax/core/compile/backend_compile_duration":
            compiles.append(duration)

    def call():
        return [each() for each in calls]

    jax.monitoring.register_event_duration_secs_listener(listen)
    first = seconds(call)
    # A first call that compiled nothing counts as a later one, which spares a long repeat.
    later = typical(call, [] if compiles or cell.job.endswith("command") else [first])
    on_device = (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use", np.nan)
    size = sum(x.nbytes + y.nbytes for x, y in data)
    return Measurement(first, later, len(compiles), _peak() / 1e9, on_device / 1e9, size / 1e9)


def _peak():
    """`getrusage` would count the memory of the process that started this one."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return 1024 * max(int(fields["VmHWM"].split()[0]), children)


if __name__ == "__main__":
    print(json.dumps([_measure_here(Cell(*fields)) for fields in json.loads(sys.argv[1])]))
