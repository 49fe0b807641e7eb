"""Tasks that the default method gets right only while each of its parts works."""

import numpy as np
import pinned_scenes as pinned
import product_files as files
import pytest
import toy_scenes as toy
from rasterio.transform import Affine
from scipy import ndimage

import polsar_transfer as polsar

pytestmark = pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
UNREFERENCED = Affine.scale(1, -1)


def patchwork(decibels, side, seed):
    """Square fields of one cover, each with its own brightness."""
    gains = 10 ** (np.kron(decibels, np.ones((side, side))) / 10)
    return files.t3_bands(toy.c3(seed, np.full(gains.shape, 3)) * gains[..., None, None].astype(np.float32))


def squares_in(labels, side):
    boxes = [
        toy.box(r * side + 6, c * side + 6, (r + 1) * side - 6, (c + 1) * side - 6, UNREFERENCED)
        for r, c in np.ndindex(labels.shape)
    ]
    return toy.features(boxes, labels.ravel().tolist())


def test_phase_coherence_and_texture_each_tell_fields_apart():
    model = polsar.train(pinned.bands("quad", 0), pinned.polygons())
    codes, by_name = polsar.classify_array(pinned.bands("quad", 1), model), {c.name: c.code for c in model.classes}
    assert (
        min(np.mean(codes[number == pinned.TRUTH] == by_name[name]) for number, name in enumerate(pinned.NAMES)) > 0.85
    )


def test_classes_that_alternate_in_brightness_need_the_kernel():
    """No single cloud for each class can separate these."""
    steps = np.tile(np.arange(4), (8, 2))
    model = polsar.train(patchwork(5 * steps, 32, 0), squares_in(steps % 2 + 1, 32))
    codes = polsar.classify_array(patchwork(5 * steps, 32, 1), model)
    assert np.mean(codes == np.kron(steps % 2 + 1, np.ones((32, 32)))) > 0.9


def test_held_out_polygons_lower_the_confidence_in_labels_that_mean_nothing(tmp_path):
    rng = np.random.default_rng(0)
    scene = patchwork(rng.uniform(0, 20, (7, 7)), 66, 0)
    model = polsar.train(scene, squares_in(rng.integers(1, 3, (7, 7)), 66))
    polsar.classify(scene, model, tmp_path / "map.tif", confidence=tmp_path / "confidence.tif")
    assert toy.read(tmp_path / "confidence.tif").mean() < 0.75


@pytest.mark.parametrize(("name", "least"), [("flevoland", 0.93), ("san-francisco", 0.89)])
def test_accuracy_on_real_scenes(shared_data, name, least):
    """Three squares of 7 x 7 pixels for each class, scored away from them."""
    scene, labels, rng = (
        shared_data / name / "T3",
        toy.read(shared_data / name / "labels.tif"),
        np.random.default_rng(1),
    )
    pure = labels * (ndimage.minimum_filter(labels, 7) == ndimage.maximum_filter(labels, 7))
    centres = np.vstack([rng.choice(np.argwhere(pure == code), 3) for code in np.unique(pure)[1:]])
    boxes = [toy.box(row - 3, column - 3, row + 4, column + 4, UNREFERENCED) for row, column in centres]
    codes = polsar.classify_array(scene, polsar.train(scene, toy.features(boxes, labels[tuple(centres.T)].tolist())))
    for row, column in centres:
        labels[max(row - 8, 0) : row + 9, max(column - 8, 0) : column + 9] = 0
    assert np.mean([np.mean(codes[labels == code] == code) for code in np.unique(labels)[1:]]) > least
