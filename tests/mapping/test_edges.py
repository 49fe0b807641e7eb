"""Boundaries and thin features, on the simulated scenes of the benchmark."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.common import scene_of
from benchmarks.edges import BRIGHT, DARK, MIDDLE, Radar, stripes
from polsar_transfer.core.mapping.classify import Mapper

RADAR = Radar(looks=4, blur=0.5, contrast=6)


@cache
def model():
    return RADAR.model(np.random.default_rng(0))


def mapped(angle, pattern, **options):
    labels, length = stripes(angle, pattern)
    scene = RADAR.scene(labels, np.random.default_rng(angle))
    return Mapper(model(), scene, **options).tile(scene.grid.window).codes, labels, length


@pytest.mark.parametrize("angle", [0, 27, 98])
def test_no_third_class_rims_an_edge_and_the_edge_is_in_place(angle):
    codes, labels, length = mapped(angle, [(DARK, 41), (BRIGHT, 42)])
    assert np.sum(codes == MIDDLE) < 0.1 * 2 * length and np.sum(codes != labels) < 0.35 * 2 * length


@pytest.mark.parametrize("road", [DARK, BRIGHT])
@pytest.mark.parametrize("angle", [0, 27, 98])
def test_a_road_two_pixels_wide_is_kept(angle, road):
    codes, labels, _ = mapped(angle, [(MIDDLE, 41), (road, 2)])
    assert np.mean(codes[labels == road] == road) > 0.75 and np.mean(labels[codes == road] == road) > 0.75


@pytest.mark.parametrize("width", [2, 4])
def test_a_real_strip_along_a_shore_is_not_taken_for_a_rim(width):
    codes, labels, _ = mapped(27, [(DARK, 31), (MIDDLE, width), (BRIGHT, 30), (MIDDLE, width)])
    assert np.mean(codes[labels == MIDDLE] == MIDDLE) > 0.5


def test_speckle_makes_no_lines_and_smoothing_removes_real_ones():
    assert np.mean(mapped(0, [(MIDDLE, 1)])[0] != MIDDLE) < 0.001
    assert np.mean(mapped(27, [(MIDDLE, 41), (DARK, 2)], smoothing=15)[0] != MIDDLE) < 0.002


@pytest.mark.parametrize(("window", "smoothing"), [(3, 0), (5, None), (9, None)])
def test_tiles_leave_no_seam_in_lines_and_edges(window, smoothing):
    rng, pattern = (
        np.random.default_rng(1),
        [(MIDDLE, 21), (DARK, 2), (BRIGHT, 20), (MIDDLE, 3), (DARK, 17), (BRIGHT, 3)],
    )
    scene = RADAR.scene(stripes(27, pattern)[0][:150, :170], rng)
    planes = scene.read(scene.grid.window)[0]
    planes[:, rng.random(planes.shape[1:]) < 0.01] = planes[:, 60:90, 40:77] = np.nan
    planes[:, 71, 59] = planes[:, 0, 0]  # an island of one pixel
    scene, other = scene_of(planes), replace(model(), features=replace(model().features, window=window))
    mapper = Mapper(other, scene, smoothing, with_confidence=True, with_scores=True)
    whole = mapper.tile(scene.grid.window)
    assert np.array_equal(whole.confidence >= 0, np.isfinite(planes[0]))
    for part in scene.grid.window.tiles(53, 61):
        for found, expected in zip(mapper.tile(part), whole):
            np.testing.assert_array_equal(found, expected[(..., *part.within(scene.grid.window))])
