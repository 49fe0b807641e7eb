"""What the default method promises between two scenes, on simulated fields."""

import logging
import re

import field_scenes as fields
import numpy as np
import product_files as files
import pytest
import rasterio.features
import rasterio.warp
import toy_scenes as toy
from rasterio.transform import Affine
from scipy import ndimage

import polsar_transfer as polsar
from polsar_transfer.core.prepare.demo import T3_BANDS
from polsar_transfer.core.scene.opening import open_scene

LAYOUT = fields.layout(0, (12, 12))
# Each class has changed in its own way, as crops do in a season. No calibration can undo that.
LATER = np.array([(-20, -26), (-4, -16), (-14, -15), (-9, -21)])
NAMES = "water", "crop", "forest", "town"


@pytest.fixture
def scene(tmp_path):
    def write(name, layout=LAYOUT, levels=fields.LEVELS, **profile):
        return files.write_tiff(tmp_path / f"{name}.tif", fields.decibels(layout, len(name), levels), **profile)

    return write


@pytest.fixture
def mapped(tmp_path, caplog):
    """The map of the target and the model. The log is in `caplog`."""

    def run(*inputs, **options):
        with caplog.at_level(logging.INFO, "polsar_transfer"):
            model = polsar.train(*inputs, output=tmp_path / "map.tif", **options)
        return toy.read(tmp_path / "map.tif"), model

    return run


def named(polygons, names):
    classes = [names[polygon["properties"]["class"] - 1] for polygon in polygons]
    return [{**polygon, "properties": {"class": name}} for polygon, name in zip(polygons, classes) if name is not None]


@pytest.mark.parametrize("method", ["lssvm", "fredholm", "wishart"])
def test_specks_do_not_outvote_fields(scene, mapped, method):
    is_water = fields.truth(LAYOUT[:4, :4]) == 0
    speckled = is_water.copy()
    speckled[2::6, 2::6] ^= True
    shapes, values = zip(*rasterio.features.shapes(speckled.astype(np.uint8) + 1, transform=toy.AFFINE))
    codes, _ = mapped(scene("target", LAYOUT[:4, :4]), toy.features(shapes, values), method=method)
    assert len(shapes) > 200 and np.mean(codes == is_water + 1) > 0.93


@pytest.mark.parametrize("method", ["lssvm", "fredholm"])
def test_the_same_ground_labels_a_later_date(scene, mapped, method):
    target = scene("target", levels=LATER)
    codes, model = mapped(target, None, scene("old"), fields.polygons(LAYOUT, 6), method=method)
    assert fields.accuracy(codes, LAYOUT) > 0.95 and model.trust > 0.9
    assert fields.accuracy(polsar.classify_array(target, model), LAYOUT) > 0.95


def test_changed_fields_follow_the_target(scene, mapped):
    is_changed = np.random.default_rng(0).random(LAYOUT.shape) < 0.2
    now = (LAYOUT + is_changed) % 4
    codes, _ = mapped(scene("target", now, LATER), None, scene("old"), fields.polygons(LAYOUT, 6))
    assert np.mean((codes == fields.truth(now) + 1)[fields.truth(is_changed)]) > 0.9


@pytest.mark.parametrize("count", [0, 1])
def test_a_replanted_scene_does_no_harm(scene, mapped, caplog, count):
    now = fields.layout(1, LAYOUT.shape)
    codes, _ = mapped(
        scene("target", now), fields.polygons(now, count) or None, scene("old"), fields.polygons(LAYOUT, 6)
    )
    assert fields.accuracy(codes, now) > 0.95 and "on the same ground" not in caplog.text


def test_the_source_speaks_of_the_right_place(scene, mapped):
    """The scene is not square, and the source covers only its east."""
    layout, west = fields.layout(0, (8, 14)), 3
    east = toy.AFFINE * Affine.translation(west * fields.FIELD, 0)
    polygons = moved(fields.polygons(layout[:, west:], 6), east.c - toy.AFFINE.c)
    codes, _ = mapped(scene("target", layout, LATER), None, scene("old", layout[:, west:], transform=east), polygons)
    assert fields.accuracy(codes, layout) > 0.95


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("share", [1, 0.7])
@pytest.mark.parametrize(("before", "after"), [(1, 0), (2, 1), (3, 2)], ids=["flood", "clearing", "regrowth"])
def test_a_change_of_a_whole_class_is_not_hidden(scene, mapped, before, after, share, labelled):
    has_changed = (before == LAYOUT) & (np.random.default_rng(0).random(LAYOUT.shape) < share)
    now = np.where(has_changed, after, LAYOUT)
    elsewhere = [p for p in fields.polygons(LAYOUT, 1) if p["properties"]["class"] != before + 1] if labelled else None
    codes, _ = mapped(scene("target", now, fields.LEVELS + 1), elsewhere, scene("old"), fields.polygons(LAYOUT, 6))
    assert np.mean(codes[fields.truth(has_changed)] == after + 1) > 0.95 and fields.accuracy(codes, now) > 0.95


def test_two_crops_that_have_changed_places_are_found(scene, mapped):
    now = np.array([0, 2, 1, 3])[LAYOUT]
    assert fields.accuracy(mapped(scene("target", now), None, scene("old"), fields.polygons(LAYOUT, 6))[0], now) > 0.95


def test_a_source_in_another_crs_and_pixel_size_covers_half(scene, mapped, tmp_path):
    with rasterio.open(scene("old", LAYOUT[:, :6])) as old:
        crs, size = old.crs, (old.width * 3 // 4, old.height * 3 // 4)
        other = "EPSG:3857"
        grid, width, height = rasterio.warp.calculate_default_transform(
            crs, other, old.width, old.height, *old.bounds, dst_width=size[0], dst_height=size[1]
        )
        warped = np.full((2, height, width), np.nan, np.float32)
        rasterio.warp.reproject(
            rasterio.band(old, [1, 2]), warped, dst_transform=grid, dst_crs=other, dst_nodata=np.nan
        )
    source = files.write_tiff(tmp_path / "warped.tif", dict(zip(("VV", "VH"), warped)), crs=other, transform=grid)
    polygons = [
        {**polygon, "geometry": rasterio.warp.transform_geom(crs, other, polygon["geometry"])}
        for polygon in fields.polygons(LAYOUT, 6, columns=6)
    ]
    codes, _ = mapped(scene("target", levels=LATER), None, source, polygons)
    assert fields.accuracy(codes, LAYOUT) > 0.95


@pytest.mark.parametrize("overlaps", [False, True])
def test_one_class_under_two_names_keeps_the_targets(scene, mapped, caplog, overlaps):
    source = named(fields.polygons(LAYOUT, 6), ("water", "crop", "woodland", "town"))
    old = scene("old") if overlaps else scene("old", crs=None)
    codes, model = mapped(scene("target"), named(fields.polygons(LAYOUT, 1), NAMES), old, source)
    assert [entry.name for entry in model.classes] == sorted([*NAMES, "woodland"])
    assert toy.accuracy(codes, NAMES, fields.truth(LAYOUT)) > 0.95
    assert re.search("WARNING.*'woodland'.*looks like 'forest'.*CLASS_MAP", caplog.text)


def test_two_saved_models_with_two_names_for_a_class_keep_both(scene, mapped, caplog):
    names = NAMES, ("water", "crop", "woodland", "town")
    models = [polsar.train(scene("old"), named(fields.polygons(LAYOUT, 6), each)) for each in names]
    codes, model = mapped(scene("target"), source_models=models)
    assert len(model.classes) == 5 and toy.accuracy(codes, NAMES, fields.truth(LAYOUT)) > 0.95
    assert "'woodland' has no target polygon and looks like 'forest'" in caplog.text


def test_codes_from_zero_meet_codes_from_one(scene, mapped):
    source = named(fields.polygons(LAYOUT, 6), range(4))
    codes, _ = mapped(scene("target"), fields.polygons(LAYOUT, 1), scene("old", crs=None), source)
    assert fields.accuracy(codes, LAYOUT) > 0.95


def test_a_first_label_of_a_new_class_joins_the_sources_classes(scene, mapped):
    source = named(fields.polygons(LAYOUT, 6), (*NAMES[:3], None))
    codes, _ = mapped(
        scene("target"), named(fields.polygons(LAYOUT, 1), (None, None, None, "town")), scene("old", crs=None), source
    )
    assert toy.accuracy(codes, NAMES, fields.truth(LAYOUT)) > 0.95


def test_absent_classes_take_no_ground(scene, mapped):
    now = 1 + LAYOUT % 2
    codes, _ = mapped(scene("target", now), None, scene("old", crs=None), fields.polygons(LAYOUT, 6))
    assert fields.accuracy(codes, now) > 0.95


def test_with_no_target_polygons_the_trust_follows_the_fit(scene, mapped, caplog):
    def trust(polygons):
        return mapped(scene("target"), None, scene("old", crs=None), polygons)[1].trust

    right = fields.polygons(LAYOUT, 12)
    shuffled = toy.features([p["geometry"] for p in right], (fields.layout(2, (48,)) + 1).tolist())
    assert trust(right) > 0.9 and "contradicts" not in caplog.text
    assert trust(shuffled) < 0.5 and "the map is probably wrong" in caplog.text


def test_a_map_of_one_class_is_not_a_plain_success(scene, mapped, caplog):
    layout = np.zeros_like(LAYOUT)
    layout[0, :4] = range(4)
    mapped(scene("target", layout), fields.polygons(layout, 1))
    assert any(r.levelno == logging.WARNING and "Nearly all of the map" in r.message for r in caplog.records)


def test_ground_beyond_every_class_goes_to_the_nearest_in_brightness(scene, mapped):
    """Calm water is at the noise floor, where VH is as strong as VV: in that, it is more like the town."""
    levels = np.array([(-12, -24), (-11, -16), (-8, -13), (-5, -7), (-28, -29), (9, -3)])
    layout = LAYOUT.copy()
    layout[0], layout[1] = 4, 5
    polygons = fields.polygons(layout, 1)
    codes, _ = mapped(scene("target", layout, levels), polygons, target_hints={"units": "db"})
    assert np.mean(codes[: fields.FIELD] == 1) > 0.95 and np.mean(codes[fields.FIELD : 2 * fields.FIELD] == 4) > 0.9


def test_a_distant_source_has_no_say_on_places(scene, mapped, caplog):
    far = Affine.translation(10_000, 0) * toy.AFFINE
    polygons = moved(fields.polygons(LAYOUT, 6), 10_000)
    codes, _ = mapped(scene("target"), None, scene("old", transform=far), polygons)
    assert fields.accuracy(codes, LAYOUT) > 0.95 and "same ground" not in caplog.text


def moved(polygons, east):
    shapes = [
        {**p["geometry"], "coordinates": np.add(p["geometry"]["coordinates"], (east, 0)).tolist()} for p in polygons
    ]
    return toy.features(shapes, [polygon["properties"]["class"] for polygon in polygons])


def test_wrong_fields_of_a_label_raster_are_outvoted():
    """The town is rare, so most of what the raster calls town is an error that it got from the crop."""
    layout = np.ones_like(LAYOUT)
    layout[0, :3], layout[1] = 3, 0
    wrong = np.where((np.random.default_rng(0).random(layout.shape) < 0.2) & (layout == 1), 3, layout)
    gains = fields.truth(np.random.default_rng(0).normal(0, 0.7, layout.shape)).astype(np.float32)
    bands = {name: values + gains for name, values in fields.decibels(layout).items()}
    codes = polsar.classify_array(bands, polsar.train(bands, target_labels=fields.truth(wrong) + 1))
    assert fields.accuracy(codes, layout) > 0.97


def test_a_source_of_another_sensor_is_trusted(shared_data, caplog):
    """AIRSAR's coherences are unlike ALOS's, but its classes divide the ALOS scene well."""
    airsar, alos = shared_data / "san-francisco", shared_data / "formats" / "alos-geocoded-t3"
    known, truth = toy.read(airsar / "labels.tif"), toy.read(shared_data / "san-francisco-alos" / "labels.tif")
    labels = {"target_labels": one_square_each(truth), "source_labels": np.ma.masked_less(known, 2)}
    with caplog.at_level(logging.INFO, "polsar_transfer"):
        model = polsar.train(alos, source=airsar / "T3", **labels)
    assert model.trust > 0.3


@pytest.mark.parametrize(("with_labels", "with_source"), [(True, False), (True, True), (False, True)])
def test_the_calm_bay_is_water_though_the_polygon_is_on_rough_sea(shared_data, with_labels, with_source):
    """The source is distrusted, and has a class of bare soil that is as dark as its water."""
    airsar, alos = shared_data / "san-francisco", shared_data / "formats" / "alos-geocoded-t3"
    truth = toy.read(shared_data / "san-francisco-alos" / "labels.tif")
    span = ndimage.uniform_filter(np.nan_to_num(sum(toy.read(alos / "T3" / f"T{i}{i}.bin") for i in "123")), 9)
    truth[(truth == 3) & (span < 10**-1.2)] = 0
    source = {"source": airsar / "T3", "source_labels": np.ma.masked_equal(toy.read(airsar / "labels.tif"), 0)}
    if not with_labels:
        source["source_labels"] = np.ma.masked_less(source["source_labels"], 2)
    model = polsar.train(
        alos, target_labels=one_square_each(truth) if with_labels else None, **(source if with_source else {})
    )
    codes = polsar.classify_array(alos, model)
    assert np.mean(codes[(span < 10**-1.6) & (codes < 255)] == 3) > 0.9


def one_square_each(truth):
    few = np.zeros_like(truth)
    for code in np.unique(truth)[1:]:
        row, column = np.random.default_rng(code).choice(np.argwhere(ndimage.minimum_filter(truth == code, 7)))
        few[row - 2 : row + 3, column - 2 : column + 3] = code
    return np.ma.masked_equal(few, 0)


def test_a_flood_that_doubles_the_contrast_is_not_taken_for_other_units(shared_data, mapped):
    before, after = toy.read(shared_data / "flood-events" / "tiles-0191.tif") / 255 * 25 - 25
    level = ndimage.uniform_filter(before, 7)
    labels = np.ma.masked_equal(np.select([level < -16, level > -9], [2, 1]), 0)
    hints = dict.fromkeys(("target_hints", "source_hints"), {"units": "db"})  # noqa: RUF024
    codes, _ = mapped({"VV": after}, source={"VV": before}, source_labels=labels, **hints)
    assert np.mean(codes[ndimage.uniform_filter(after, 7) < -18] == 2) > 0.9


def test_a_target_that_is_nearly_all_sea_is_not_stretched_over_the_sources_classes(shared_data):
    with open_scene(shared_data / "san-francisco" / "T3") as whole:
        planes = whole.read(whole.grid.window)[0]
    truth = toy.read(shared_data / "san-francisco" / "labels.tif")
    land, sea = np.s_[300:, :], np.s_[:200, 620:900]
    source, target = (dict(zip(T3_BANDS, planes[(slice(None), *part)])) for part in (land, sea))
    model = polsar.train(target, source=source, source_labels=np.ma.masked_equal(truth[land], 0))
    assert np.mean((polsar.classify_array(target, model) == truth[sea])[truth[sea] > 0]) > 0.8
