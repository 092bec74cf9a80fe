"""A study's folder: `study.json`, which says what the study is, and one file for each setting."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxsmooth.runtime.files import DRAFT_PREFIX, replacing

FORMAT = 1
LABELS = ("scenario", "n", "method", "replication", "ok", "failure")

Manifest = dict[str, Any]
Columns = dict[str, np.ndarray]


class Scores(NamedTuple):
    """What is kept of one setting, for m methods, r replications, k measures and n points.

    `errors` is (m, r, k), with NaN for a failed fit, and `failures` (m, r) holds the causes, or "".
    `example` (3, n) is x, y and the truth of replication 0, and `example_fits` (m, n) its fits.
    """

    errors: np.ndarray
    failures: np.ndarray
    example: np.ndarray
    example_fits: np.ndarray


def open_folder(folder: Path, manifest: Manifest) -> dict[int, Scores]:
    """Claim `folder` for a study, and return the settings that it has already finished."""
    if (folder / "study.json").exists():
        stored = read_manifest(folder)
        if differing := [key for key in manifest if stored.get(key) != manifest[key]]:
            raise FileExistsError(
                f"{folder} holds a different study (it differs in {', '.join(differing)}); "
                "choose another folder"
            )
    elif folder.exists() and any(not p.name.startswith(DRAFT_PREFIX) for p in folder.iterdir()):
        raise FileExistsError(f"{folder} is not empty and holds no study; choose another folder")
    else:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / "study.json") as draft:
            draft.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    (folder / "settings").mkdir(exist_ok=True)
    return read_finished(folder, manifest)


def save(folder: Path, index: int, scores: Scores) -> None:
    """Store one finished setting."""
    with replacing(_path(folder, index)) as draft:
        np.savez_compressed(draft, **scores._asdict())


def read_manifest(folder: Path) -> Manifest:
    """Return the description of the study in `folder`."""
    path = folder / "study.json"
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
        version = manifest["format"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} does not describe a jaxsmooth study") from error
    if version != FORMAT:
        raise ValueError(f"{path} has format {version}, but this jaxsmooth reads format {FORMAT}")
    return manifest


def read_finished(folder: Path, manifest: Manifest) -> dict[int, Scores]:
    """Return the stored settings, under their place in the manifest."""
    paths = {index: _path(folder, index) for index in range(len(manifest["settings"]))}
    return {index: _read(path) for index, path in paths.items() if path.exists()}


def load(folder: str | os.PathLike[str]) -> Columns:
    """Return the results of the settings that `folder` has finished, in the form of `run`."""
    manifest = read_manifest(Path(folder))
    return tidy(manifest, read_finished(Path(folder), manifest))


def tidy(manifest: Manifest, finished: dict[int, Scores]) -> Columns:
    """Return columns with a row for each setting, method and replication."""
    if not finished:
        raise ValueError("the study has no finished setting yet")
    methods, measures = labels_of(manifest, "methods"), labels_of(manifest, "measures")
    settings = manifest["settings"]
    blocks = [_rows(settings[i], methods, measures, finished[i]) for i in sorted(finished)]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def labels_of(manifest: Manifest, kind: str) -> list[str]:
    """Return the labels of the "methods" or the "measures", in the order of the stored arrays."""
    return [entry["label"] for entry in manifest[kind]]


def _rows(
    setting: dict[str, Any], methods: Sequence[str], measures: Sequence[str], scores: Scores
) -> Columns:
    failure = scores.failures.ravel()
    replications = scores.failures.shape[1]
    labels = (
        np.full(len(failure), setting["scenario"], object),
        np.full(len(failure), setting["n"]),
        np.repeat(np.array(methods, object), replications),
        np.tile(np.arange(replications), len(methods)),
        failure == "",
        failure.astype(object),
    )
    errors = scores.errors.reshape(len(failure), -1).T
    return dict(zip((*LABELS, *measures), (*labels, *errors), strict=True))


def _path(folder: Path, index: int) -> Path:
    return folder / "settings" / f"{index:04d}.npz"


def _read(path: Path) -> Scores:
    with np.load(path) as arrays:
        return Scores(*(arrays[name] for name in Scores._fields))
