"""Five-fold held-out error on real data, as a ratio to mgcv's REML spline.

python benchmarks/held_out.py FOLDER [METHOD ...]

FOLDER holds CSV files with a header, x in the first column and y in the second.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from r_fits import r_fits, require_r
from scipy.stats import gmean

from jaxsmooth.smoothers.table import METHODS

FOLDS, SHUFFLES, LEAST_ROWS = 5, 4, 30


def splits(n):
    """Return the rows to fit and the rows to predict, with folds of equal size."""
    orders = [np.random.default_rng(seed).permutation(n) for seed in range(SHUFFLES)]
    rolled = np.array([np.roll(order, k * (n // FOLDS)) for order in orders for k in range(FOLDS)])
    return rolled[:, n // FOLDS :], rolled[:, : n // FOLDS]


def ratios(x, y, names):
    seen, unseen = splits(len(x))

    def error(predicted):
        return np.mean((predicted - y[unseen]) ** 2)

    peer = error(r_fits("mgcv REML", x[seen], y[seen], x[unseen])[0])
    return {name: error(METHODS[name](x[seen], y[seen])(x[unseen])) / peer for name in names}


if __name__ == "__main__":
    require_r()
    folder, *names = sys.argv[1:]
    files = sorted(Path(folder).glob("*.csv"))
    data = {path.stem: pd.read_csv(path).iloc[:, :2].to_numpy(float) for path in files}
    table = pd.DataFrame(
        {name: ratios(*a.T, names or METHODS) for name, a in data.items() if len(a) >= LEAST_ROWS}
    ).T
    table.loc["geometric mean"] = gmean(table)
    print(table.round(2).to_string())
