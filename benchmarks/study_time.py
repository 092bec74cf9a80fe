"""The time that R would need, on one core, for the smoothers of `jaxsmooth study`.

python benchmarks/study_time.py [--seconds S]

Each smoother fits the study's own data sets for a few seconds at each size, and its mean time is
scaled to all 72,000. R has no KS or B-PS by GCV, so `r_times.R` writes them with matrix algebra.
"""

import argparse

import numpy as np
from peers import r_seconds
from timing import MeasurementError

from jaxsmooth.study import paper

PEERS = {
    "SS": "smooth.spline",
    "KS": "Nadaraya-Watson",
    "B-PS": "knot search",
    "mgcv adaptive": "mgcv adaptive",
}
REPLICATIONS = 1000


def mean_seconds(peer, n, budget):
    """Level by level, so that even a short sample meets every factor."""
    scenarios = sorted(paper.scenarios(), key=lambda scenario: scenario.name[-1])
    x, y, _ = np.swapaxes([scenario.draw(n, 0) for scenario in scenarios], 0, 1)
    return r_seconds(peer, x, y, budget=budget).mean()


def main(argv=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=3, help="for each smoother and size")
    budget = parser.parse_args(argv).seconds
    print(f"{'ms a fit at n =':16}", *(f"{n:8}" for n in paper.SIZES), f"{'minutes in all':>16}")
    total = 0
    for name, peer in PEERS.items():
        times = np.array([mean_seconds(peer, n, budget) for n in paper.SIZES])
        minutes = times.sum() * len(paper.scenarios()) * REPLICATIONS / 60
        total += minutes
        print(f"{name:16}", *(f"{1000 * t:8.2f}" for t in times), f"{minutes:16.1f}", flush=True)
    print(f"{'together':52}{total:17.1f}")


if __name__ == "__main__":
    try:
        main()
    except MeasurementError as error:
        raise SystemExit(str(error)) from None
