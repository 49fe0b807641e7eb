"""Rank the methods and the plain alternatives on the same held-out pixels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from time import perf_counter
from typing import Callable

import numpy as np

from ..errors import InputError
from ..feedback import Feedback
from ..io.labels.polygons import Polygons, labelled_pixels
from ..learn.estimator import Estimator, Samples
from ..learn.fredholm import DTMKLf, FredST, SVMst
from ..model.methods import METHODS, Settings
from ..training.explain import TOO_FEW
from ..training.sampled_task import SampledTask, sample_task
from ..training.sampling import draw_pixels, read_at
from ..training.task import Inputs, Task, pose_task
from ..training.train import fitter
from ..training.validation import Fit, HeldOut, cross_validate, make_folds

_TEST_PIXELS = 300  # of each class
_CLEARANCE = 5  # pixels round the training polygons that are not tested
_DUAL_SAMPLES = 500  # on each side, for the baselines whose cost is cubic in them


@dataclass(frozen=True)
class Entry:
    name: str
    description: str
    result: HeldOut
    seconds: float  # of one fit


@dataclass(frozen=True)
class Comparison:
    entries: list[Entry]  # the best first
    protocol: str

    @property
    def best_method(self) -> str:
        """The best of those that `METHOD` can be set to."""
        return next(entry.name for entry in self.entries if entry.name in METHODS)


def compare(
    inputs: Inputs, settings: Settings, reference: Polygons | None, threads: int | None, feedback: Feedback
) -> Comparison:
    task = pose_task(inputs, settings.classes, threads, feedback.part(0, 0))
    samples = {settings.method: sample_task(task, settings, threads, feedback.part(0, 0.05))}
    if reference:
        test = _ReferenceTest(task, reference, settings.seed, threads, feedback)
        evaluate: Callable[[SampledTask, Fit, Feedback], HeldOut | None] = test.evaluate
        protocol = f"on {len(test.truth):,} reference pixels away from the training polygons"
    else:
        folds = make_folds(task, samples[settings.method])
        if not folds.count:
            raise InputError(f"{TOO_FEW[:-1]}, or give a REFERENCE.")
        protocol = f"on {np.count_nonzero(folds.of_polygon >= 0)} target polygons, each held out in turn"

        def evaluate(data: SampledTask, fit: Fit, progress: Feedback) -> HeldOut | None:
            return cross_validate(task, data, folds, fit, progress)

    entries, candidates = [], list(_candidates(settings, bool(task.source.labels), bool(task.target.labels)))
    for index, (name, description, method, fit) in enumerate(candidates):
        progress, stopwatch = (
            feedback.quiet().part(index / len(candidates), (index + 1) / len(candidates)),
            _Stopwatch(fit),
        )
        try:
            if method not in samples:
                samples[method] = sample_task(task, replace(settings, method=method), threads, progress.part(0, 0))
            if result := evaluate(samples[method], stopwatch, progress):
                entries.append(Entry(name, description, result, min(stopwatch.times)))
        except InputError as error:
            feedback.warn(f"{name} is left out. {error}")
    entries.sort(key=lambda entry: -round(entry.result.balanced_accuracy, 9))
    feedback.info(f"Balanced accuracy before smoothing, {protocol}:")
    for rank, entry in enumerate(entries, 1):
        feedback.info(f"{rank}. {entry.name}: {entry.result.balanced_accuracy:.1%}, trained in {entry.seconds:.2f} s")
    return Comparison(entries, protocol)


def _candidates(settings: Settings, has_source: bool, has_target: bool) -> Iterator[tuple[str, str, str, Fit]]:
    """Each one's name, its description, the method whose features it uses, and how to fit it."""
    for name, method in METHODS.items():
        yield name, method.title, name, fitter(replace(settings, method=name))
    yield "fred-st", "Fredholm kernel on pooled labels", "fredholm", lambda d, f: d.fit(FredST(seed=settings.seed), f)
    yield "svm-st", "Gaussian SVM on pooled labels", "fredholm", lambda d, f: _thinned(d).fit(SVMst(), f)
    yield "dtmkl-f", "Domain transfer multiple kernel learning", "fredholm", lambda d, f: _thinned(d).fit(DTMKLf(), f)
    if has_source and has_target:
        for name, description, change in (
            ("target-only", "without the source", SampledTask.without_source),
            ("source-only", "without the target polygons", lambda data: replace(data.keeping(slice(0)), choice=None)),
            ("pooled", "with all polygons taken at their word", _pooled),
        ):
            yield (
                name,
                f"{METHODS[settings.method].title} {description}",
                settings.method,
                _after(change, fitter(settings)),
            )


def _after(change: Callable[[SampledTask], SampledTask], fit: Fit) -> Fit:
    return lambda data, feedback: fit(change(data), feedback)


def _pooled(data: SampledTask) -> SampledTask:
    both = data.both()
    return replace(data.without_source(), target=both[np.isin(both.y, data.classes)])


def _thinned(data: SampledTask) -> SampledTask:
    def thin(samples: Samples) -> Samples:
        rng, quota = np.random.default_rng(0), max(_DUAL_SAMPLES // max(len(samples.classes), 1), 10)
        rows = [rng.permutation(np.flatnonzero(samples.y == number))[:quota] for number in samples.classes]
        return samples[np.concatenate(rows)] if rows else samples

    return replace(data, source=thin(data.source), target=thin(data.target))


class _Stopwatch:
    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self.times: list[float] = []

    def __call__(self, data: SampledTask, feedback: Feedback) -> Estimator:
        start = perf_counter()
        estimator = self._fit(data, feedback)
        self.times.append(perf_counter() - start)
        return estimator


class _ReferenceTest:
    """Reference pixels that lie clear of every training polygon on the target."""

    def __init__(self, task: Task, reference: Polygons, seed: int, threads: int | None, feedback: Feedback) -> None:
        self._scene, self._threads = task.target.scene, threads
        grid = self._scene.grid
        labels = labelled_pixels(reference, grid, self._scene.name, feedback)
        if not set(labels.keys) & set(task.keys):
            raise InputError(f"No class of {reference.name} is among the training classes: choose the matching field.")
        pixels, polygons = draw_pixels(labels, np.arange(len(labels.keys)), _TEST_PIXELS, np.random.default_rng(seed))
        clear = np.ones(len(pixels), bool)
        for trained in filter(None, [task.target.labels, task.source.labels if task.on_one_scene else None]):
            for offset in product(range(-_CLEARANCE, _CLEARANCE + 1), repeat=2):
                clear &= ~trained.runs.contains(
                    np.clip(pixels + offset, 0, np.subtract(grid.window.shape, 1)) @ (grid.width, 1)
                )
        if not clear.any():
            raise InputError(f"All of {reference.name} lies on the training polygons: choose independent ones.")
        keys = [*task.keys, *labels.keys]  # a class that only the reference has is never predicted
        self._pixels, self._polygons = pixels[clear], polygons[clear]
        self.truth = np.array([keys.index(key) for key in labels.keys])[labels.classes[self._polygons]]
        self._read: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def evaluate(self, data: SampledTask, fit: Fit, feedback: Feedback) -> HeldOut:
        if id(data) not in self._read:
            self._read[id(data)] = read_at(self._scene, data.features, self._pixels, self._threads, feedback.part(0, 0))
        x, valid = self._read[id(data)]
        if not valid.any():
            raise InputError("The reference lies wholly on nodata: move it onto valid pixels.")
        estimator = fit(data, feedback)
        return HeldOut(
            self.truth[valid], self._polygons[valid], estimator.decision_function(x[valid]), estimator.classes_
        )
