"""R's answers for the accuracy and coverage benchmarks. They are slow, so they are kept on disk."""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

SCRIPT = Path(__file__).with_suffix(".R")
CACHE = Path(__file__).with_name(".r_cache")


def require_r():
    if shutil.which("Rscript") is None:
        raise SystemExit("This benchmark compares with R: install r-base-core and r-cran-mgcv.")


def r_fits(peer, x, y, x_new):
    """Return a peer's predictions and standard errors, with one curve in each row."""
    arrays = {"x": x, "y": y, "new": x_new}
    key = hashlib.sha256(peer.encode() + SCRIPT.read_bytes())
    for array in arrays.values():
        key.update(np.ascontiguousarray(array))
    kept = CACHE / f"{key.hexdigest()[:24]}.npy"
    if not kept.exists():
        with tempfile.TemporaryDirectory() as folder:
            for name, array in arrays.items():
                np.savetxt(f"{folder}/{name}.txt", array)
            subprocess.run(["Rscript", SCRIPT, peer, folder], check=True, capture_output=True)
            answers = np.loadtxt(f"{folder}/out.txt", ndmin=2)
        CACHE.mkdir(exist_ok=True)
        np.save(kept, answers)
    return np.split(np.load(kept), 2, axis=1)
