import numpy as np
import pytest

from polsar_transfer.core.errors import InputError
from polsar_transfer.core.learn.quadratic import PhaseAveragedKernel, PolynomialKernel, QuadraticLSSVM
from polsar_transfer.core.polsar.modes import QUAD, Mode
from polsar_transfer.core.polsar.window_vectors import (
    is_power,
    multilook_vectors,
    single_look_vectors,
    spectral_vectors,
    vector_size,
)

MODES = [Mode(QUAD), Mode(("VV", "VH")), Mode(("VV", "VH"), coherent=False), Mode(QUAD, members=2)]


def speckle(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal((*shape, 2)) @ [1, 1j]


def planes_of(k):
    above = [k[i] * k[j].conj() for i, j in zip(*np.triu_indices(len(k), 1))]
    return np.array([*np.abs(k) ** 2, *(part for value in above for part in (value.real, value.imag))])


def all_valid(tile):
    return np.ones(tile.shape[1:], bool)


def rows(features):
    return features.reshape(len(features), -1).T.astype(float)


def test_single_look_vector_is_the_window_of_channels():
    channels = speckle(3, 6, 7)
    vectors = single_look_vectors(channels, all_valid(channels), 3)
    window = channels[:, 2:5, 1:4].reshape(3, 9).T
    assert vectors.shape == (vector_size(Mode(QUAD), 3, single_look=True), 4, 5) == (54, 4, 5)
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors[:, 2, 1], np.hstack([window.real, window.imag]).ravel(), rtol=1e-6)


def test_multilook_kernel_is_the_papers_kernel_averaged_over_phase():
    rng, channels = np.random.default_rng(1), speckle(3, 3, 8)
    x = rows(single_look_vectors(channels, all_valid(channels), 3))
    turned = [channels * np.exp(2j * np.pi * rng.random((3, 8))) for _ in range(1500)]
    turned = [rows(single_look_vectors(tile, all_valid(tile), 3)) for tile in turned]
    averaged = np.mean([PolynomialKernel().matrix(x, z) for z in turned], axis=0)
    vectors = rows(multilook_vectors(planes_of(channels), all_valid(channels), 3, Mode(QUAD)))
    np.testing.assert_allclose(
        PhaseAveragedKernel(is_power(Mode(QUAD), 3)).matrix(vectors, vectors), averaged, atol=0.02
    )


@pytest.mark.parametrize("window", [1, 3, 5])
@pytest.mark.parametrize("mode", [Mode(QUAD), Mode(("VV", "VH"), members=2), Mode(("HH",), coherent=False)], ids=str)
def test_spectra_are_the_matrices_of_scipys_cosine_transform(mode, window, monkeypatch):
    fft = pytest.importorskip("scipy.fft")
    monkeypatch.setattr("polsar_transfer.core.polsar.window_vectors._STRIP_PIXELS", 12)
    channels = speckle(mode.members * mode.size, 9, 8)
    vectors = spectral_vectors(channels, all_valid(channels), window, mode)
    for row, column in np.ndindex(vectors.shape[1:]):
        spectrum = fft.dctn(channels[:, row : row + window, column : column + window], axes=(1, 2), norm="ortho")
        planes = np.concatenate([planes_of(member) for member in np.split(spectrum, mode.members)])
        expected = multilook_vectors(planes, all_valid(planes), window, mode)
        np.testing.assert_allclose(vectors[:, row, column], expected.ravel(), atol=1e-4)


def test_spectra_keep_their_power_beside_nodata():
    channels, valid = np.ones((1, 3, 3), complex), np.tri(3, dtype=bool)
    assert spectral_vectors(channels * valid, valid, 3, Mode(("HH",), coherent=False)).sum() == pytest.approx(9)


def test_spectra_tell_smooth_speckle_from_white_speckle_of_the_same_power():
    def vectors(seed):
        white, other = speckle(2, 1, 41, 41, seed=seed)
        tiles = white[:, 1:, 1:], (other[:, 1:, 1:] + other[:, :-1, 1:] + other[:, 1:, :-1] + other[:, :-1, :-1]) / 2
        return np.vstack([rows(spectral_vectors(tile, all_valid(tile), 3, mode)) for tile in tiles])

    mode, y = Mode(("HH",), coherent=False), np.repeat([0, 1], 38 * 38)
    model = QuadraticLSSVM(kernel=PhaseAveragedKernel(is_power(mode, 3))).fit(vectors(0), y)
    assert np.mean(model.predict(vectors(1)) == y) > 0.8


def test_dot_product_is_the_sum_of_traces():
    a, b = speckle(3, 3, 3), speckle(3, 3, 3, seed=1)
    x, z = (multilook_vectors(planes_of(k), all_valid(k), 3, Mode(QUAD)).ravel() for k in (a, b))
    assert x @ z == pytest.approx(np.sum(np.abs(np.sum(a * b.conj(), axis=0)) ** 2), rel=1e-5)
    assert x[is_power(Mode(QUAD), 3)].sum() == pytest.approx(np.sum(np.abs(a) ** 2), rel=1e-5)


@pytest.mark.parametrize("mode", MODES)
def test_invalid_neighbours_leave_a_uniform_multilook_scene_uniform(mode):
    valid = np.random.default_rng(0).random((9, 9)) > 0.4
    planes = np.arange(1.0, mode.planes + 1)[:, None, None] * np.ones((9, 9))
    whole, holed = (multilook_vectors(planes * mask, mask, 3, mode) for mask in (all_valid(planes), valid))
    assert len(whole) == vector_size(mode, 3, single_look=False) == len(is_power(mode, 3))
    assert is_power(mode, 3).sum() == 9 * mode.size * mode.members
    np.testing.assert_allclose(holed[:, valid[1:-1, 1:-1]], whole[:, valid[1:-1, 1:-1]], rtol=1e-6)


def test_invalid_neighbours_take_no_power_from_a_single_look_vector():
    valid = np.random.default_rng(0).random((9, 9)) > 0.4
    vectors = single_look_vectors(np.exp(1j * speckle(2, 9, 9).real) * valid, valid, 3)
    np.testing.assert_allclose(np.sum(vectors**2, axis=0)[valid[1:-1, 1:-1]], 18, rtol=1e-5)


def test_an_empty_tile_gives_zeros():
    nothing = np.zeros((4, 4), bool)
    assert not single_look_vectors(np.zeros((3, 4, 4), complex), nothing, 3).any()
    assert not multilook_vectors(np.zeros((9, 4, 4)), nothing, 3, Mode(QUAD)).any()


@pytest.mark.parametrize(("window", "message"), [(15, "at most 13"), (100_001, "at most 13"), (4, "odd"), (-1, "odd")])
def test_bad_windows_are_refused(window, message):
    with pytest.raises(InputError, match=message):
        vector_size(Mode(QUAD), window, single_look=True)


@pytest.mark.parametrize("labels", ["optimised", "printed", "plain", "target"])
def test_multilook_map_ignores_calibration_and_a_point_target(labels):
    mode, y = Mode(QUAD), np.repeat([0, 1], 400)
    fields = [speckle(3, 22, 22, seed=i) * np.array([1, hv, 1])[:, None, None] for i, hv in enumerate((0.3, 2))]
    x = np.vstack([rows(multilook_vectors(planes_of(k), all_valid(k), 3, mode)) for k in fields])
    x[5] *= 1e7
    model = QuadraticLSSVM(labels, PhaseAveragedKernel(is_power(mode, 3)))
    maps = [model.fit(gain * x, y, np.arange(800) % 8 > 0).predict(gain * x) for gain in (1, 1e-12, 1e12)]
    assert np.mean(maps[0] == y) > 0.9
    np.testing.assert_array_equal(maps[1:], [maps[0]] * 2)
    assert np.isfinite(model.decision_function(np.array([0 * x[0], -x[0]]))).all()
