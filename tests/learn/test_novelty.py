import numpy as np
import product_files as files
import pytest
import toy_scenes as toy
from scipy.spatial.distance import mahalanobis

import polsar_transfer as polsar
from polsar_transfer.core.learn.novelty import Novelty
from polsar_transfer.core.learn.samples import Samples


def fitted(size):
    rng, y = np.random.default_rng(size), np.arange(600) % 3
    centres = 3 * rng.standard_normal((3, size))
    x, scene = (centres[y] + 0.3 * rng.standard_normal((600, size)) for _ in range(2))
    return Novelty.fit(Samples(x, y, np.arange(600) // 30), scene, 0.1), x, y, scene, centres


def test_it_is_the_direct_formula():
    novelty, x, y, scene, _ = fitted(4)
    floor, points = 0.02 * np.cov(scene.T, bias=True) + 0.05**2 * np.eye(4), 1.5 * scene[:20]
    classes = [(x[y == n].mean(0), np.linalg.inv(np.cov(x[y == n].T, bias=True) + floor)) for n in range(3)]
    nearest = np.array([min(mahalanobis(point, *one) ** 2 for one in classes) / 4 for point in points])
    expected = 1 / (1 + (nearest / novelty.half_distance) ** 2)
    np.testing.assert_allclose(novelty.typicality(points.T[None])[0, 0], expected, rtol=1e-4)


def test_a_long_stack_is_reduced_and_still_judged():
    novelty, _, _, scene, centres = fitted(300)
    assert novelty.distributions.means.shape == (3, 24)
    assert np.median(novelty.typicality(scene.T[None])) > 0.85
    assert novelty.typicality(3 * centres.T[None]).max() < 0.25


@pytest.mark.parametrize("left_out", range(4))
def test_ground_that_was_never_trained_has_a_low_confidence(left_out, tmp_path):
    scene = files.write_tiff(tmp_path / "scene.tif", files.t3_bands(toy.c3(1)))
    model = polsar.train(scene, toy.many([None if n == left_out else name for n, name in enumerate(toy.NAMES)]))
    polsar.classify(scene, model, tmp_path / "map.tif", confidence=tmp_path / "sure.tif")
    confidence, is_untrained = toy.read(tmp_path / "sure.tif"), left_out == toy.TRUTH
    assert np.median(confidence[is_untrained]) < 0.35 and np.median(confidence[~is_untrained]) > 0.8
