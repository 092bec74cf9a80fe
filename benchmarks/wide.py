"""Every kind of call at every size: first call, later calls and peak memory, beside a peer.

python benchmarks/wide.py [PATTERN ...] [--points N ...] [--curves K ...] [--layouts NAME ...]

Each cell runs in a new process with no cache. The whole table takes hours, so choose jobs by
regular expressions, such as '^smooth$' or 'gradient'; --list names them.
"""

import argparse
import contextlib
import csv
import itertools
import re
import sys

import timing
from jobs import JOBS, LAYOUTS
from peers import peer_seconds
from timing import NO_CACHE, Cell, MeasurementError, show

COLUMNS = ["job", "n", "curves", "layout", *timing.Measurement._fields, "peer", "theirs", "failure"]
_WORST = 10


def series(job, arguments):
    """Yield lists of cells, each in order of size."""
    yield [Cell(job, n) for n in sorted(arguments.points)]
    for layout in arguments.layouts if JOBS[job].batches else ():
        yield [Cell(job, arguments.length, k, layout) for k in sorted(arguments.curves)]


def rows(cells, cap):
    """Measure cells until one fails, since a larger one would fail too."""
    for cell in cells:
        row = {"job": cell.job, "n": cell.n, "curves": cell.curves, "layout": cell.layout}
        try:
            (result,) = timing.measure([cell], NO_CACHE, cap=cap)
        except MeasurementError as error:
            yield cell, row | {"failure": str(error)}
            return
        yield cell, row | result._asdict() | fastest_peer(cell, cap)


def fastest_peer(cell, cap):
    times, failure = {}, {}
    for peer in JOBS[cell.job].peers:
        try:
            times[peer] = peer_seconds(peer, cell, cap)
        except MeasurementError as error:
            failure = {"failure": f"{peer}: {error}"}
    peer = min(times, key=times.get, default=None)
    return {"peer": peer, "theirs": times[peer]} if times else failure


def describe(cell, row):
    line = f"{cell!s:62}"
    if "first" in row:
        line += f"{show(row['first']):>10}{show(row['later']):>10}{row['peak']:6.2f} GB  "
        line += f"(device {row['device_peak']:.2f} GB)  " if row["device_peak"] > 0 else ""
    if "peer" in row:
        line += f"{row['theirs'] / row['later']:.3g} x {row['peer']}"
    return (line + row.get("failure", "")).rstrip()


def _parser():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("patterns", nargs="*", default=[""], metavar="PATTERN")
    add("--points", nargs="*", type=int, default=[100, 10**4, 10**6], help="of single curves")
    add("--curves", nargs="*", type=int, default=[10, 1000, 10**5], help="in batches")
    add("--length", type=int, default=200, help="of each curve in a batch")
    add("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS, help="of x in a batch")
    add("--cap", type=float, default=60, help="the most seconds for a cell (default: 60)")
    add("--csv", type=argparse.FileType("w"), metavar="FILE", help="also write the rows here")
    add("--list", action="store_true", help="name the jobs, and run nothing")
    return parser


def main(argv=None):
    arguments = (parser := _parser()).parse_args(argv)
    jobs = [job for job in JOBS if any(re.search(each, job) for each in arguments.patterns)]
    if not jobs:
        parser.error("no job matches; see --list")
    if arguments.list:
        print(*jobs, sep="\n")
        return
    print(timing.device(), f"{'':62}{'first':>10}{'later':>10}{'peak':>9}  speed", sep="\n")
    lists = (cells for job in jobs for cells in series(job, arguments))
    results = []
    with contextlib.suppress(KeyboardInterrupt):  # what is finished is still summarised
        for cell, row in itertools.chain.from_iterable(rows(c, arguments.cap) for c in lists):
            print(describe(cell, row), flush=True)
            results.append((cell, row))
    if arguments.csv:
        with arguments.csv as file:
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            writer.writeheader()
            writer.writerows(row for _, row in results)
    compared = [pair for pair in results if "peer" in pair[1]]
    compared.sort(key=lambda pair: pair[1]["theirs"] / pair[1]["later"])
    print("\nworst ratios", *itertools.starmap(describe, compared[:_WORST]), sep="\n")


if __name__ == "__main__":
    sys.exit(main())
