"""The estimator, on simulated Gaussian classes."""

import dataclasses
import json

import numpy as np
import pytest

from benchmarks.quadratic_toy import PAIRS, Toy, fit
from polsar_transfer.core.errors import Cancelled, InputError
from polsar_transfer.core.feedback import Feedback
from polsar_transfer.core.learn.quadratic import LABELS, PhaseAveragedKernel, QuadraticLSSVM
from polsar_transfer.core.polsar.modes import QUAD, Mode
from polsar_transfer.core.polsar.window_vectors import is_power, spectral_vectors


def draw(classes, count, seed=0):
    """Classes of equal power, each with three bright features of its own."""
    y = np.repeat(np.array(classes, int), count)
    return np.random.default_rng(seed).standard_normal((len(y), 18)) * (1 + 2.0 * (np.arange(18) // 3 == y[:, None])), y


def training(source, target, count=100, gain=1):
    (xs, ys), (xt, yt) = draw(source, 200, 1), draw(target, count, 2)
    return np.vstack([xs, gain * xt]), np.concatenate([ys, yt]), np.arange(len(ys) + len(yt)) < len(ys)


def accuracy(model, gain=1):
    x, y = draw(model.classes_, 500, 3)
    return np.mean(model.predict(gain * x) == y)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    ("source", "target", "predicted"),
    [
        pytest.param([0, 1], [0, 1], [0, 1], id="both"),
        pytest.param([], [0, 1, 2], [0, 1, 2], id="no source"),
        pytest.param([0, 1, 2], [], [0, 1, 2], id="no target"),
        pytest.param([0, 1, 2], [1], [0, 1, 2], id="source-only classes"),
        pytest.param([0, 1], [1, 2, 3], [0, 1, 2, 3], id="target-only classes"),
        pytest.param([0, 1, 2], [3, 4], [3, 4], id="auxiliary source"),
    ],
)
def test_every_mix_of_classes(labels, source, target, predicted):
    if labels == "target" and not target:
        with pytest.raises(InputError, match="need target samples"):
            QuadraticLSSVM(labels).fit(*training(source, target))
        return
    model = QuadraticLSSVM(labels).fit(*training(source, target))
    found = json.loads(json.dumps(model.diagnostics_, allow_nan=False))
    assert model.classes_.tolist() == predicted
    assert 0 <= model.trust_ <= 1
    assert np.shape(found["labels"]["values"]) == (len(found["labels"]["rows"]), len(predicted))
    assert np.shape(found["score_means"]) == np.shape(found["score_variances"]) == (len(predicted),) * 2
    if source and labels != "target":
        assert np.shape(found["source_labels"]) == (len(source), len(predicted))
    else:
        assert "source_labels" not in found
    assert labels == "printed" or accuracy(model) > 0.75


def test_forecast_and_score_moments_describe_new_samples():
    model = QuadraticLSSVM().fit(*training([0, 1, 2], [0, 1, 2], count=300))
    scores = model.decision_function(draw([0, 1, 2], 3000, 3)[0]).reshape(3, -1, 3)
    np.testing.assert_allclose(model.diagnostics_["score_means"], scores.mean(1), atol=0.15 * scores.std())
    np.testing.assert_allclose(model.diagnostics_["score_variances"], scores.var(1), rtol=0.5)
    assert model.diagnostics_["forecast_error"] == pytest.approx(1 - accuracy(model), abs=0.08)


@pytest.mark.parametrize("classes", [[0, 1], [0, 1, 2, 3]])
def test_source_names_matter_to_plain_labels_only(classes):
    x, y, source = training(classes, classes, count=8)
    renamed, new = np.where(source, len(classes) - 1 - y, y), draw(classes, 500, 3)[0]
    before, after = (QuadraticLSSVM().fit(x, names, source) for names in (y, renamed))
    np.testing.assert_array_equal(before.predict(new), after.predict(new))
    assert accuracy(QuadraticLSSVM("plain").fit(x, y, source)) > 0.8
    assert accuracy(QuadraticLSSVM("plain").fit(x, renamed, source)) < 0.5


@pytest.mark.parametrize("pair", PAIRS)
def test_a_reversed_source_helps_four_target_samples(pair):
    toy, rng = Toy.of(pair, 0, p=128, source=250), np.random.default_rng(0)
    new, y = toy.test(rng, 500)
    draws = [toy.training(rng) for _ in range(8)]
    errors = {name: np.mean([fit(name, *one).predict(new) != y for one in draws]) for name in ("optimised", "target")}
    assert errors["optimised"] < errors["target"] - 0.05


def test_trust_falls_for_an_unrelated_source():
    related, unrelated = (QuadraticLSSVM().fit(*training(source, [0, 1])) for source in ([0, 1], [2, 3]))
    assert related.trust_ > 0.5 > 0.2 > unrelated.trust_
    assert QuadraticLSSVM("target").fit(*training([0, 1], [0, 1])).trust_ == 0


def test_source_only_classes_follow_the_gain_of_the_target():
    x, y, source = training([0, 1, 2], [0, 1], gain=2)
    dimmed = np.where(y == 2, 0.5, 1)[:, None]
    model = QuadraticLSSVM().fit(x * dimmed, y, source)
    assert np.mean(model.predict(draw([2], 500, 3)[0]) == 2) > 0.8


def test_copies_within_a_group_are_not_taken_for_evidence():
    x = np.repeat(np.random.default_rng(0).standard_normal((16, 100)), 10, axis=0)
    y, groups = np.arange(160) // 80, np.arange(160) // 10
    assert QuadraticLSSVM("plain").fit(x, y).diagnostics_["forecast_error"] < 0.2
    assert QuadraticLSSVM("plain").fit(x, y, groups=groups).diagnostics_["forecast_error"] > 0.35


@pytest.mark.parametrize("gain", [1e-6, 1e6])
def test_calibration_changes_nothing(gain):
    x, y, source = training([0, 1, 2], [0, 1, 2])
    expected = QuadraticLSSVM().fit(x, y, source).decision_function(x)
    np.testing.assert_allclose(
        QuadraticLSSVM().fit(gain * x, y, source).decision_function(gain * x), expected, atol=1e-3
    )


def test_a_point_target_does_no_harm():
    x, y, source = training([0, 1], [0, 1])
    x[0] *= 1e4
    model = QuadraticLSSVM().fit(x, y, source)
    assert accuracy(model) > 0.9
    np.testing.assert_allclose(*model.decision_function(np.array([x[0], 100 * x[0]])), rtol=1e-4)


def test_predictor_survives_json():
    x, y, source = training([0, 1, 2], [0, 1, 2])
    predictor = QuadraticLSSVM().fit(x, y, source).predictor_
    text = json.dumps(dataclasses.asdict(predictor), default=np.ndarray.tolist)
    fields = {name: np.array(value) if isinstance(value, list) else value for name, value in json.loads(text).items()}
    np.testing.assert_array_equal(type(predictor)(**fields).scores(x.T), predictor.scores(x.T))


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("classes", [2, 3])
def test_identical_classes_forecast_chance(labels, classes):
    x, y = draw([0], 300 * classes)[0], np.repeat(range(classes), 300)
    model = QuadraticLSSVM(labels).fit(x, y)
    assert np.isfinite(model.decision_function(x)).all()
    assert model.diagnostics_["forecast_error"] > 0.9 - 1 / classes


@pytest.mark.parametrize("pair", PAIRS)
def test_four_samples_of_identical_classes_forecast_chance(pair):
    toy, rng = Toy.of(pair, 0.5, p=64, source=100), np.random.default_rng(0)
    forecasts = [fit("optimised", *toy.training(rng)).diagnostics_["forecast_error"] for _ in range(40)]
    assert 0.45 < np.mean(forecasts) < 0.52


@pytest.mark.parametrize(("decibels", "side"), [(0, 5), (0, 15), (3, 15)])
def test_forecast_from_one_polygon_of_overlapping_windows(decibels, side):
    rng, mode = np.random.default_rng(0), Mode(QUAD)

    def polygons(side):
        gains = 10 ** (np.array([[0, 0, 0], [decibels, -decibels, 0]]) / 20)
        tiles = rng.standard_normal((2, 3, side + 2, side + 2, 2)) @ [1, 1j] * gains[..., None, None]
        vectors = [spectral_vectors(tile, np.ones(tile.shape[1:], bool), 3, mode) for tile in tiles]
        return np.vstack([one.reshape(len(one), -1).T for one in vectors]), np.repeat([0, 1], side**2)

    (new, truth), estimator = polygons(40), QuadraticLSSVM(kernel=PhaseAveragedKernel(is_power(mode, 3)), window=3)
    misses = []
    for x, y in map(polygons, [side] * 8):
        estimator.fit(x, y, groups=y)
        misses.append(estimator.diagnostics_["forecast_error"] - np.mean(estimator.predict(new) != truth))
    assert -0.03 < np.mean(misses) < 0.08


def test_more_classes_than_axes_are_told_apart():
    rng, y = np.random.default_rng(0), np.tile(np.arange(40), 60)
    x = rng.uniform(0.2, 2, (40, 30))[y] * rng.gamma(4, size=(len(y), 30))
    model = QuadraticLSSVM(kernel=PhaseAveragedKernel(np.ones(30, bool))).fit(x[:2000], y[:2000])
    assert np.mean(model.predict(x[2000:]) == y[2000:]) > 0.85


def test_findings_name_the_classes():
    x, y, source = training([0, 1, 2], [1, 2])
    found = QuadraticLSSVM().fit(x, y, source, classes="target").describe(["sea", "wood", "town"])
    assert list(json.loads(found.figures["THRESHOLDS"])) == ["wood", "town"]
    assert found.source_labels.source_classes == ["wood", "town", "sea"]
    labels = json.loads(found.figures["LABELS_FOUND"])["wood"]
    assert labels["source wood"] > 0 > labels["source town"]


@pytest.mark.parametrize("labels", ["optimised", "plain"])
@pytest.mark.parametrize("level", [0, 0.1])
def test_one_constant_class_is_learnt(labels, level):
    x, y = draw([0, 1], 50)
    x[y == 0] = level
    assert np.mean(QuadraticLSSVM(labels).fit(x, y).predict(x) == y) > 0.95


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({}, training([0, 1], [0, 1], count=1), "target has a single sample"),
        ({}, (np.ones((8, 3)), np.arange(8) % 2), "constant"),
        ({}, (np.zeros((8, 3)), np.arange(8) % 2), "constant"),
        ({}, (np.tile(draw([0], 9)[0], (2, 1)), np.repeat([0, 1], 9)), "same samples"),
        ({"labels": "best"}, draw([0, 1], 4), "Unknown labels"),
        ({"gamma": 0}, draw([0, 1], 4), "positive"),
    ],
)
def test_bad_input_is_refused(settings, data, message):
    with pytest.raises(InputError, match=message):
        QuadraticLSSVM(**settings).fit(*data)


def test_too_large_a_problem_is_thinned_with_a_warning(monkeypatch):
    monkeypatch.setattr("polsar_transfer.core.learn.quadratic.estimator._MAX_UNKNOWNS", 200)
    warnings = []
    model = QuadraticLSSVM().fit(*draw([0, 1], 1000), feedback=Feedback(warn=warnings.append))
    assert "100 samples per class" in warnings[0]
    assert accuracy(model) > 0.8


def test_progress_rises_and_a_cancel_stops_it():
    data, steps = draw([0, 1], 3000), []
    QuadraticLSSVM().fit(*data, feedback=Feedback(progress=steps.append))
    assert steps == sorted(steps)
    assert steps[-1] == 1
    steps.clear()
    with pytest.raises(Cancelled):
        QuadraticLSSVM().fit(*data, feedback=Feedback(progress=steps.append, is_cancelled=lambda: len(steps) > 1))
    assert steps[-1] < 0.5
