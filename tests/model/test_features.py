import numpy as np
import product_files as files
import pytest
import toy_scenes as toy
from scipy import ndimage

from polsar_transfer.core.filters import diffusion
from polsar_transfer.core.filters.interpolation import interpolated, winners
from polsar_transfer.core.io.scene import array_scene
from polsar_transfer.core.learn.wishart.estimator import Wishart
from polsar_transfer.core.model.features import WindowMeans
from polsar_transfer.core.polsar.bases import to_planes
from polsar_transfer.core.polsar.modes import QUAD, Mode
from polsar_transfer.core.polsar.signatures import calibration_errors, signatures
from polsar_transfer.core.prepare.simulator import SimulatedScene


def t3_planes(c3):
    return to_planes(files.project(c3, files.TO_PAULI))


@pytest.mark.parametrize("guided", [False, True])
@pytest.mark.parametrize("chunk", [50, 10_000])
def test_diffusion_is_the_direct_formula(guided, chunk, monkeypatch):
    monkeypatch.setattr(diffusion, "_CHUNK", chunk)
    rng = np.random.default_rng(chunk)
    planes, guide, valid = (
        rng.random((3, 31, 40), np.float32),
        rng.random((2, 31, 40), np.float32),
        rng.random((31, 40)) > 0.1,
    )
    expected = planes.astype(float)
    for stride, tolerance in ((1, 0.5), (4, 0.2)):
        for axis in (-1, -2):
            lead, change = guide if guided else expected, 0
            for shift in (stride, -stride):
                weights = np.exp(-np.square(np.roll(lead, shift, axis) - lead).sum(0) / tolerance)
                change += (
                    weights * (valid & np.roll(valid, shift, axis)) * (np.roll(expected, shift, axis) - expected) / 3
                )
            expected = expected + change
    result, _ = diffusion.diffuse(planes, valid, [1, 4], [0.5, 0.2], guide if guided else None)
    np.testing.assert_allclose(result, expected[:, 5:-5, 5:-5], atol=1e-5)


def test_strides_reach_exactly_as_far_as_asked():
    assert [sum(diffusion.halving_strides(reach)) for reach in range(70)] == list(range(70))


@pytest.mark.parametrize("cell", [1, 2, 3, 4])
def test_skipping_uncontested_cells_changes_no_pixel(cell):
    planes = ndimage.gaussian_filter(np.random.default_rng(cell).random((5, 30, 40), np.float32), (0, 2, 2))
    places = (np.indices((29 * cell, 39 * cell)) + cell // 2 + 0.5) / cell - 0.5
    expected = np.array([ndimage.map_coordinates(plane, places, order=1) for plane in planes])
    np.testing.assert_allclose(interpolated(planes, cell), expected, atol=1e-6)
    numbers, contested, values = winners(planes, cell)
    assert np.array_equal(numbers, interpolated(planes, cell).argmax(0)) and contested.size < numbers.size
    np.testing.assert_allclose(values, expected.max(0).ravel()[contested], atol=1e-6)


def test_signatures_are_log_powers_and_coherences():
    c3 = files.random_c3(0)
    powers = np.einsum("...ii->i...", c3).real
    coherences = [c3[..., i, j] * np.sqrt(2 / (powers[i] * powers[j])) for i, j in ((0, 1), (0, 2), (1, 2))]
    expected = [*np.log(powers), *(part for value in coherences for part in (value.real, value.imag))]
    np.testing.assert_allclose(signatures(t3_planes(c3), Mode(QUAD)), expected, atol=1e-4)


def test_the_generators_span_a_true_calibration_error():
    c3 = files.random_c3(0).reshape(-1, 3, 3)
    wrong = files.project(c3, np.diag([1.3, 0.8j, 2 * np.exp(1j)]))
    before, after = (np.vstack([signatures(t3_planes(m), Mode(QUAD)), np.ones(len(c3))]) for m in (c3, wrong))
    moves = (calibration_errors(Mode(QUAD)) @ np.vstack([before, np.ones(len(c3))])).reshape(-1, before.size).T
    change = (after - before).ravel()
    np.testing.assert_allclose(moves @ np.linalg.lstsq(moves, change, rcond=None)[0], change, atol=1e-3)


def test_wishart_is_the_direct_formula_on_boxcar_means():
    c3 = toy.c3(0)
    scene = array_scene(files.t3_bands(c3))
    x = WindowMeans(scene.mode, 5).read(scene, scene.grid.window).values[:, 2:-2, 2:-2].reshape(9, -1).T
    y, means = toy.TRUTH[2:-2, 2:-2].ravel(), ndimage.uniform_filter(c3, (5, 5, 1, 1))[2:-2, 2:-2].reshape(-1, 3, 3)
    centres = np.array([means[y == number].mean(0) for number in range(4)])
    distances = np.linalg.slogdet(centres)[1] + np.einsum("cij,nji->nc", np.linalg.inv(centres), means).real
    np.testing.assert_allclose(Wishart(scene.mode).fit(x, y).decision_function(x), -distances, rtol=1e-3, atol=1e-3)


def test_simulated_speckle_is_exponential_and_correlated():
    scene = SimulatedScene(256, (0,))
    hh, water = next(scene.channels())[1][0], scene.cover() == 0
    power = np.abs(hh[water]) ** 2
    correlation = np.mean((hh * np.roll(hh, 1, 1).conj())[ndimage.binary_erosion(water)]).real / power.mean()
    assert power.std() / power.mean() == pytest.approx(1, abs=0.08) and 0.25 < correlation < 0.5
