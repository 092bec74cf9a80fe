"""Error against the true curve, as a ratio to R's smoothers.

python benchmarks/accuracy.py [METHOD ...]
"""

import sys

import numpy as np
import pandas as pd
from curves import CURVES, draw
from r_fits import r_fits, require_r
from scipy.stats import gmean

from jaxsmooth.smoothers.table import METHODS

PEERS = ("smooth.spline", "mgcv adaptive", "mgcv REML")
# design, n, noise, replications
SETTINGS = (
    ("even", 30, 0.2, 24),
    ("random", 100, 0.7, 16),
    ("skewed", 200, 0.1, 12),
    ("even", 400, 0.4, 8),
    ("random", 2000, 0.5, 4),
)


def cases():
    for design, n, noise, replications in SETTINGS:
        for curve in CURVES:
            name = f"n = {n}, {design}, noise {noise}"
            yield curve, name, *draw(curve, design, n, noise, replications)


def ratios(method):
    rows = []
    for curve, setting, x, truth, y in cases():
        error = np.mean((method(x, y).fitted - truth) ** 2)
        peers = {peer: np.mean((r_fits(peer, x, y, x)[0] - truth) ** 2) for peer in PEERS}
        rows.append({"curve": curve, "setting": setting} | {p: error / e for p, e in peers.items()})
    return pd.DataFrame(rows)


def summarise(rows):
    means = {peer: gmean(rows[peer]) for peer in PEERS}
    return pd.Series(means | {"worst, mgcv REML": rows["mgcv REML"].max()})


if __name__ == "__main__":
    require_r()
    for name in sys.argv[1:] or ["smooth"]:
        table = ratios(METHODS[name])
        parts = [table.groupby(key, sort=False).apply(summarise) for key in ("curve", "setting")]
        summary = pd.concat([*parts, summarise(table).to_frame("all").T])
        print(f"\n{name}\n{summary.round(2).to_string()}", flush=True)
