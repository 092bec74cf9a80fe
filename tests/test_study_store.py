"""Saving, resuming and refusing."""

import errno
import functools
import json
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest

from jaxsmooth import study
from jaxsmooth.study.fingerprint import fingerprint

SCENARIO = study.Scenario("wave", np.sin, noise=0.5, sizes=[10, 20, 30, 40])

# It dies without cleaning up when it reaches the size that it is given, and logs what it fits.
MORTAL = """
import os, signal, sys
import numpy as np
from jaxsmooth import study

def shrink(x, y):
    print(len(y), flush=True)
    if len(y) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGTERM)
    return 0.5 * y

scenario = study.Scenario("wave", np.sin, noise=0.5, sizes=[10, 20, 30, 40])
study.run(scenario, [shrink], replications=5, folder=sys.argv[1])
"""


def shrink(x, y, by=0.5):
    return by * y


def run(folder, **changes):
    options = {"scenarios": SCENARIO, "methods": [shrink], "replications": 5} | changes
    return pd.DataFrame(study.run(**options, folder=folder, progress=False))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_killed_run_resumes_to_the_same_results(tmp_path):
    def launch(fatal_size):
        command = [sys.executable, "-c", MORTAL, tmp_path, fatal_size]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    assert launch("30").returncode != 0
    assert set(study.load(tmp_path)["n"]) == {10, 20}
    resumed = launch("0")
    assert set(resumed.stdout.split()) == {"30", "40"}
    assert "4/4" in resumed.stderr
    pd.testing.assert_frame_equal(pd.DataFrame(study.load(tmp_path)), run(None), check_exact=True)


def test_a_full_disk_loses_no_finished_setting(tmp_path, monkeypatch):
    write = np.savez_compressed

    def fill_up(path, **arrays):
        if arrays["example"].shape[1] == 30:
            path.write_bytes(b"PK half a file")
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, **arrays)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(np, "savez_compressed", fill_up)
        run(tmp_path)
    assert {path.name for path in contents(tmp_path)} == {"study.json", "0000.npz", "0001.npz"}
    pd.testing.assert_frame_equal(run(tmp_path), run(None), check_exact=True)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed"),
        ({"replications": 6}, "replications"),
        ({"methods": {"shrink": functools.partial(shrink, by=0.6)}}, "methods"),
        ({"measures": {"mse": study.relative_error}}, "measures"),
        (
            {"scenarios": study.Scenario("wave", np.cos, noise=0.5, sizes=SCENARIO.sizes)},
            "settings",
        ),
    ],
)
def test_a_different_study_is_refused_and_untouched(tmp_path, change, named):
    run(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(FileExistsError, match=f"differs in {named}"):
        run(tmp_path, **change)
    assert contents(tmp_path) == before


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "errors.csv").write_text("mine")
    with pytest.raises(FileExistsError, match="holds no study"):
        run(tmp_path)


def test_another_format_is_refused(tmp_path):
    (tmp_path / "study.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(ValueError, match="has format 2"):
        run(tmp_path)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, study.traced, study.batched])
def test_a_fingerprint_follows_code_and_the_values_it_reads(wrap):
    def of(source):
        namespace = {"__name__": "script"}
        exec(source, namespace)
        return fingerprint(wrap(namespace["f"]))

    source = "A = 1\ndef g(y): return y + 2 * A\ndef f(x, y, b=3): return [g(v) - b for v in y]"
    assert of(source) == of(f"# a comment\n{source}\nunused = 4")
    edits = [("1", "5"), ("2", "5"), ("3", "5"), ("+", "-")]
    assert len({of(source), *(of(source.replace(*edit)) for edit in edits)}) == 5
