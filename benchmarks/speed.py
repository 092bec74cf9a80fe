"""Our speed and memory beside the peers', as ratios taken in one run.

python benchmarks/speed.py [SECTION ...] [--methods NAME ...]

Each line ends with its target, where it has one. Peers are timed on a sample and scaled.
"""

import argparse
import dataclasses
import itertools
import os
import sys
import tempfile

import numpy as np
import timing
from jobs import COMMAND, RIVALS
from peers import peer_seconds
from timing import NO_CACHE, Cell, MeasurementError, show

from jaxsmooth.smoothers.table import METHODS

ADAPTIVE = ("pade", "smooth")
EVERY = (*METHODS, "pade_ttls")
# For 1,000 curves: the job, its peers, and the least ratio to the first peer at (n, layout).
BATCHES = {
    "pade_ttls": ("pade_ttls", ["NumPy P-TTLS"], {(400, "shared"): 3, (2000, "shared"): 10}),
    "smoothing_spline": (
        "smoothing_spline criterion=gcv",
        ["smooth.spline", "SciPy"],
        {(200, "shared"): 30, (200, "own"): 5},
    ),
    "penalized_spline": (
        "penalized_spline 40 terms",
        ["mgcv gam", "pyGAM"],
        {(200, "shared"): 300},
    ),
    "kernel_regression": (
        "kernel_regression",
        ["KernSmooth", "statsmodels"],
        {(200, "shared"): 10},
    ),
    "pade": ("pade", ["mgcv adaptive"], {(200, "shared"): 150, (200, "own"): 150}),
    "smooth": ("smooth", ["mgcv adaptive"], {(200, "shared"): 100, (200, "own"): 100}),
}
BARE_JAX = "import jax; jax.jit(lambda v: v + 1)(1.0).block_until_ready()"
FIRST_CALL = (
    "import numpy as np, jaxsmooth as js; rng = np.random.default_rng(0); x = rng.random(200); "
    "js.{}(x, np.sin(6 * x) + rng.normal(0, 0.2, 200)).fitted"
)


@dataclasses.dataclass
class Bench:
    """Makes the cells, measures them, and prints each result with its target."""

    cache: dict[str, str]
    small: bool
    misses: list[str] = dataclasses.field(default_factory=list)

    def cell(self, job, n, curves=1, layout="shared"):
        size = (min(n, 100), min(curves, 4)) if self.small else (n, curves)
        return Cell(job, *size, layout)

    def measure(self, cells, *, cold=False, cores=None):
        """Return the measurement of each cell. Compiling is part of a cold one's memory."""
        results = timing.measure(cells, NO_CACHE if cold else self.cache, cores=cores)
        return dict(zip(cells, results, strict=True))

    def report(self, label, value, unit, detail="", *, least=None, most=None):
        target = f"at least {least:g}" if least else f"at most {most:.3g}" if most else ""
        met = (least or -np.inf) <= value <= (most or np.inf)
        verdict = f"{target}: {'ok' if met else 'MISSED'}" if target and not self.small else ""
        number = f"{value:.3g}" if value < 100 else f"{value:.0f}"
        line = f"  {label:58}{number:>7} {unit:9}{detail:50}{verdict}".rstrip()
        print(line, flush=True)
        if verdict and not met:
            self.misses.append(line)

    def versus(self, cell, ours, peer, least=None):
        try:
            theirs = peer_seconds(peer, cell)
        except MeasurementError as error:
            print(f"  {cell!s:58}{show(ours)}; no ratio to {peer}: {error}", flush=True)
        else:
            detail = f"{show(ours)}; {peer} {show(theirs)}"
            self.report(str(cell), theirs / ours, "x faster", detail, least=least)

    def growth(self, results):
        """Report each tenfold step in size, and the memory of each size."""
        for (_, small), (cell, large) in itertools.pairwise(results.items()):
            detail = f"{show(large.later)}; a tenth of it {show(small.later)}"
            self.report(str(cell), large.later / small.later, "x longer", detail, most=14)
        for cell, result in results.items():
            self.memory(cell, result, most=min(4, 1 + 20 * result.input))

    def memory(self, cell, result, most):
        detail = f"input {result.input:.2g} GB"
        detail += f"; device {result.device_peak:.2g} GB" if result.device_peak > 0 else ""
        self.report(str(cell), result.peak, "GB peak", detail, most=most)


def batch(bench, method):
    """1,000 curves in one call, against each peer"""
    job, peers, targets = BATCHES.get(method, (method, ["smooth.spline"], {}))
    sizes = {min(targets, default=[200])[0], *([] if method in ADAPTIVE else [2000])}
    shapes = list(itertools.product(sorted(sizes), ("shared", "own")))
    cells = [bench.cell(job, n, 1000, layout) for n, layout in shapes]
    results = bench.measure(cells)
    for shape, cell in zip(shapes, cells, strict=True):
        for peer in peers:
            least = targets.get(shape) if peer == peers[0] else None
            bench.versus(cell, results[cell].later, peer, least)


def gradient(bench, method):
    """value and gradient against the value, under jit in float64"""
    cells = [bench.cell(f"{method} {part}", 200, 1000) for part in ("value", "gradient")]
    value, both = bench.measure(cells, cold=True).values()
    detail = f"{show(both.later)}; the value {show(value.later)}"
    most = 5 if method in ADAPTIVE else 3
    bench.report(str(cells[1]), both.later / value.later, "x longer", detail, most=most)
    bench.memory(cells[1], both, most=4)


def first(bench, method):
    """a new process with no cache, import included, on 200 points"""
    ours, bare = (
        _wall([sys.executable, "-c", code]) for code in (FIRST_CALL.format(method), BARE_JAX)
    )
    detail = f"import jax and a trivial jit {show(bare)}"
    bench.report(method, ours, "s", detail, most=6 if method in ADAPTIVE else 3)


def later(bench, method):
    """later calls on one curve"""
    ((cell, result),) = bench.measure([bench.cell(method, 200)]).items()
    peer, least = (RIVALS[method], 30) if method in ADAPTIVE else ("smooth.spline", 1)
    bench.versus(cell, result.later, peer, least)


def lengths(bench, method):
    """a loop over curves of 200 lengths from 50 to 1,000"""
    sizes = [70, 100] if bench.small else np.linspace(50, 1000, 200).astype(int).tolist()
    (result,) = bench.measure([Cell(method, max(sizes), lengths=tuple(sizes))]).values()
    detail = f"the first loop {show(result.first)}, the next {show(result.later)}"
    bench.report(method, result.compiles, "compiles", detail, most=8)


def points(bench, method):
    """one long curve: against R, tenfold growth, and memory"""
    cells = [bench.cell(method, 10**power) for power in (4, 5, 6)]
    results = bench.measure(cells, cold=True)
    least = 1 if method in ADAPTIVE else 2
    bench.versus(cells[1], results[cells[1]].later, "smooth.spline, all knots", least)
    bench.growth(results)


def curves(bench, method):
    """many curves: tenfold growth, and memory"""
    most = 10**4 if method in ADAPTIVE else 10**5
    bench.growth(bench.measure([bench.cell(method, 200, k) for k in (most // 10, most)], cold=True))


def cores(bench, method):
    """two cores against one"""
    if len(os.sched_getaffinity(0)) < 2:
        raise MeasurementError("this process may use only one core")
    count = 1000 if method in ADAPTIVE else 10**4
    cells = [bench.cell(method, 200, count, layout) for layout in ("shared", "own")]
    one, two = (bench.measure(cells, cores=allowed) for allowed in (1, 2))
    for cell in cells:
        detail = f"{show(two[cell].later)}; one core {show(one[cell].later)}"
        bench.report(str(cell), one[cell].later / two[cell].later, "x faster", detail, least=1.6)


def command(bench, _):
    """the command's help, beyond import jax"""
    commands = [*COMMAND, "--help"], [sys.executable, "-c", "import jax"]
    ours, bare = np.min([[_wall(each) for each in commands] for _ in range(3)], axis=0)
    detail = f"{show(ours)}; import jax {show(bare)}"
    bench.report("jaxsmooth --help", ours - bare, "s", detail, most=0.5)


# Each section, with the methods that it applies to.
SECTIONS = {
    batch: EVERY,
    gradient: METHODS,
    first: METHODS,
    later: METHODS,
    lengths: EVERY,
    points: METHODS,
    curves: EVERY,
    cores: EVERY,
    command: [None],
}


def _wall(command):
    return timing.seconds(lambda: timing.run(command, NO_CACHE))


def _arguments(argv):
    names = {section.__name__: section for section in SECTIONS}
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="sections:\n" + "\n".join(f"  {name:10}{f.__doc__}" for name, f in names.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="default: all")
    parser.add_argument("--methods", nargs="+", choices=EVERY, default=EVERY)
    parser.add_argument("--small", action="store_true", help="tiny sizes, to check the set-up")
    arguments = parser.parse_args(argv)
    if unknown := set(arguments.sections) - set(names):
        parser.error(f"no section {', '.join(unknown)}; choose from {', '.join(names)}")
    return [names[name] for name in arguments.sections or names], arguments


def main(argv=None):
    """Return 1 if one of our calls failed. A missed target is only printed."""
    sections, arguments = _arguments(argv)
    print(timing.device())
    status = 0
    with tempfile.TemporaryDirectory() as folder:
        # Sections that time no compiling share their programs.
        cache = {"JAX_COMPILATION_CACHE_DIR": os.environ.get("JAX_COMPILATION_CACHE_DIR", folder)}
        bench = Bench(cache, arguments.small)
        for section in sections:
            print(f"\n{section.__name__}: {section.__doc__}", flush=True)
            for method in (m for m in SECTIONS[section] if m in (*arguments.methods, None)):
                try:
                    section(bench, method)
                except MeasurementError as error:
                    print(f"  {method or section.__name__} FAILED: {error}", flush=True)
                    status = 1
    if not arguments.small:
        print(f"\ntargets missed: {len(bench.misses)}", *bench.misses, sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
