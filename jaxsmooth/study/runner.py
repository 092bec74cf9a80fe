"""Running a study, one setting at a time."""

import dataclasses
import functools
import importlib.metadata
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxsmooth.runtime.options import check_integer
from jaxsmooth.study import processes, store
from jaxsmooth.study.fingerprint import fingerprint
from jaxsmooth.study.measures import Measure, mse
from jaxsmooth.study.methods import Function, Method, as_method, fit_block
from jaxsmooth.study.scenarios import Dataset, Scenario
from jaxsmooth.study.store import Columns, Manifest, Scores

MAX_REPLICATIONS = 10**6
_BLOCK_CELLS = 2**20
_CAUSE_LENGTH = 200


class FailureWarning(RuntimeWarning):
    """Some fits of a study failed."""


def run(
    scenarios: Scenario | Iterable[Scenario],
    methods: Mapping[str, str | Function | Method] | Sequence[str | Function],
    measures: Mapping[str, Measure] | Sequence[Measure] = (mse,),
    *,
    replications: int = 1000,
    seed: int = 0,
    folder: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Columns:
    """Fit every method to the same simulated data, and score each fit.

    Parameters
    ----------
    scenarios : Scenario or iterable of Scenario
        Each scenario at each of its sizes is one setting.
    methods : mapping from labels to methods, or sequence of methods
        A method is a smoother, its name, a `functools.partial` of it, or any ``function(x, y)``
        that returns a fit or the fitted values of one curve. See also `traced` and `batched`.
    measures : mapping from labels to measures, or sequence of measures
        ``measure(fitted, data)`` scores one replication. Lower is better.
    replications, seed : int
        A replication's data depend only on the seed, its scenario, its size and its number.
    folder : path, optional
        Where each finished setting is saved. The same call resumes from it.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    dict of arrays
        Columns for `pandas.DataFrame`, with a row for each fit: ``scenario``, ``n``, ``method``,
        ``replication``, ``ok``, ``failure`` (the cause, or "") and one for each measure. A failed
        fit keeps its row, with NaN measures.
    """
    from tqdm.auto import tqdm

    study = _Study(
        _settings([scenarios] if isinstance(scenarios, Scenario) else list(scenarios)),
        {label: as_method(method) for label, method in _labelled("methods", methods).items()},
        _checked_measures(_labelled("measures", measures)),
        check_integer("replications", replications, 1, MAX_REPLICATIONS),
        check_integer("seed", seed, 0, 2**32 - 1),
    )
    with jax.enable_x64(True):
        manifest = study.manifest()
        finished = _resume(folder, manifest)
        pending = [index for index in range(len(study.settings)) if index not in finished]
        hidden = not progress or jax.process_index() > 0
        total = len(study.settings)
        # Sizes differ in cost, so the time left comes from the whole run, not the last setting.
        for index in tqdm(
            pending, total=total, initial=len(finished), unit="setting", smoothing=0, disable=hidden
        ):
            finished[index] = scores = study.score(*study.settings[index])
            if folder is not None:
                processes.on_first(functools.partial(store.save, Path(folder), index, scores))
    results = store.tidy(manifest, finished)
    _warn_of_failures(results)
    return results


@dataclasses.dataclass(frozen=True)
class _Study:
    settings: list[tuple[Scenario, int]]
    methods: dict[str, Method]
    measures: dict[str, Measure]
    replications: int
    seed: int

    def manifest(self) -> Manifest:
        """Describe everything that the results depend on."""
        return {
            "format": store.FORMAT,
            "jaxsmooth": importlib.metadata.version("jaxsmooth"),
            "seed": self.seed,
            "replications": self.replications,
            "methods": [_entry(*method) for method in self.methods.items()],
            "measures": [_entry(*measure) for measure in self.measures.items()],
            "settings": [self._describe(*setting) for setting in self.settings],
        }

    def _describe(self, scenario: Scenario, n: int) -> dict[str, Any]:
        # The checksum notices a NumPy that draws other numbers from the same seed.
        checksum = np.abs(scenario.draw(n, 0, self.seed)).sum()
        labels = {"scenario": scenario.name, "family": scenario.family, "n": n}
        return labels | {"fingerprint": fingerprint(scenario), "checksum": f"{checksum:.6g}"}

    def score(self, scenario: Scenario, n: int) -> Scores:
        """Run one setting, each process taking its share of the replications in blocks."""
        own = processes.own_share(self.replications)
        count = min(-(-len(own) * n // _BLOCK_CELLS), len(own))
        blocks = np.array_split(own, count) if own else []
        shares = processes.on_each(lambda: [self._score_block(scenario, n, b) for b in blocks])
        parts = [part for share in shares for part in share]
        return parts[0]._replace(
            errors=np.concatenate([part.errors for part in parts], axis=1),
            failures=np.concatenate([part.failures for part in parts], axis=1),
        )

    def _score_block(self, scenario: Scenario, n: int, replications: np.ndarray) -> Scores:
        drawn = np.array([scenario.draw(n, int(number), self.seed) for number in replications])
        drawn.flags.writeable = False  # a measure must not change what the next method sees
        data = [Dataset(*arrays) for arrays in drawn]
        errors = np.full((len(self.methods), len(data), len(self.measures)), np.nan)
        failures, example_fits = [], []
        try:
            outcomes = fit_block(self.methods, drawn[:, 0], drawn[:, 1])
        except Exception as error:
            error.add_note(f"on scenario {scenario.name!r} with n={n}")
            raise
        for place, (fitted, causes) in enumerate(outcomes):
            for row in set(range(len(data))) - causes.keys():
                errors[place, row] = [
                    each(fitted[row], data[row]) for each in self.measures.values()
                ]
            failures.append([causes.get(row, "")[:_CAUSE_LENGTH] for row in range(len(data))])
            example_fits.append(fitted[0].copy())
        return Scores(errors, np.array(failures), drawn[0].copy(), np.array(example_fits))


def _entry(label: str, function: Any) -> dict[str, str]:
    return {"label": label, "fingerprint": fingerprint(function)}


def _settings(scenarios: list[Scenario]) -> list[tuple[Scenario, int]]:
    if not all(isinstance(scenario, Scenario) for scenario in scenarios):
        raise TypeError("scenarios must be a Scenario, or a list of them")
    _check_labels("scenarios", [scenario.name for scenario in scenarios])
    return [(scenario, n) for scenario in scenarios for n in scenario.sizes]


def _labelled(name: str, items: Any) -> dict[str, Any]:
    if isinstance(items, Mapping):
        labels, values = list(items), list(items.values())
    else:
        values = [items] if isinstance(items, str) or callable(items) else list(items)
        labels = [v if isinstance(v, str) else getattr(v, "__name__", None) for v in values]
    if not all(isinstance(label, str) for label in labels):
        raise TypeError(f"each of {name} needs a label; give a dict from labels to {name}")
    _check_labels(name, labels)
    return dict(zip(labels, values, strict=True))


def _check_labels(name: str, labels: Sequence[str]) -> None:
    if not labels:
        raise ValueError(f"{name} is empty; give at least one")
    label, count = Counter(labels).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} {name} are called {label!r}; give each its own name")


def _checked_measures(measures: dict[str, Any]) -> dict[str, Measure]:
    for label, measure in measures.items():
        if not callable(measure):
            raise TypeError(f"measure {label!r} must be a function, such as study.mse")
        if label in store.LABELS:
            raise ValueError(f"the results already have a column {label!r}; rename that measure")
    return measures


def _resume(folder: str | os.PathLike[str] | None, manifest: Manifest) -> dict[int, Scores]:
    """Return the finished settings, once it is certain that all processes run the same study."""
    first, *others = processes.on_each(lambda: (manifest, folder is None))
    if any(other != first for other in others):
        raise ValueError("the processes were given different studies; give each the same options")
    if folder is None:
        return {}
    return processes.on_first(functools.partial(store.open_folder, Path(folder), manifest))


def _warn_of_failures(results: Columns) -> None:
    failed = ~results["ok"]
    if failed.any():
        counts = Counter(zip(results["method"][failed], results["failure"][failed], strict=True))
        (method, cause), _ = counts.most_common(1)[0]
        message = f"{failed.sum()} of {len(failed)} fits failed; most often {method!r}: {cause}"
        warnings.warn(message, FailureWarning, stacklevel=3)
