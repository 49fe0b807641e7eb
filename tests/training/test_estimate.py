"""Folds, and the accuracy that is stated with its interval."""

import field_scenes as fields
import numpy as np
import pytest
import toy_scenes as toy

from polsar_transfer.core.io.labels.polygons import Polygons
from polsar_transfer.core.io.rasters.grid import Grid
from polsar_transfer.core.mapping.classify import Mapper
from polsar_transfer.core.model.methods import Settings
from polsar_transfer.core.scene.scene import array_scene
from polsar_transfer.core.training.task import Inputs
from polsar_transfer.core.training.train import train


def trained(bands, polygons):
    scene = array_scene(bands, Grid(*bands["VV"].shape, toy.AFFINE.to_gdal()))
    shapes, values = zip(*((polygon["geometry"], polygon["properties"]["class"]) for polygon in polygons))
    training = train(Inputs(scene, Polygons("the polygons", shapes, values)), Settings())
    return training, Mapper(training.model, scene, with_confidence=True).tile(scene.grid.window)


def test_near_squares_are_held_out_together():
    boxes = [toy.box(top, left, top + 5, left + 5) for top in (8, 32) for left in (2, 62, 68, 200)]
    training, _ = trained(
        fields.decibels(np.arange(2).repeat(10).reshape(2, 10)), toy.features(boxes, [1] * 4 + [2] * 4)
    )
    first, second, third, far = training.folds.of_polygon[:4]
    assert second == third != far and first >= 0


@pytest.mark.parametrize("spread", [0.5, 2.5])
def test_the_interval_holds_the_accuracy_and_narrows_with_polygons(spread):
    """Each field has a gain of its own, of this many dB, so that whole fields are right or wrong."""
    layout = fields.layout(0, (14, 14))
    gains = fields.truth(np.random.default_rng(0).normal(0, spread, layout.shape)).astype(np.float32)
    bands, widths = {name: values + gains for name, values in fields.decibels(layout).items()}, []
    for count in (1, 20):
        training, tile = trained(bands, fields.polygons(layout, count))
        accuracy, stated = fields.accuracy(tile.codes, layout), training.accuracy
        assert stated.low - 0.01 < accuracy < stated.high + 0.01
        widths.append(stated.high - stated.low)
    assert widths[1] < 0.7 * widths[0] and tile.confidence.mean() < accuracy + 0.05
