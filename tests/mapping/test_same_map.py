"""The same information gives the same map, however it is stored."""

from functools import cache

import numpy as np
import product_files as files
import pytest
import toy_scenes as toy
from product_checks import LAYOUTS
from rasterio.transform import Affine

import polsar_transfer as polsar
from polsar_transfer import InputError
from polsar_transfer.core.scene.opening import open_scene

C3, CHANNELS = toy.c3(1), toy.channels(1)
UNREFERENCED = Affine.scale(1, -1)


def map_of(scene, polygons, hints=None, **options):
    return polsar.classify_array(scene, polsar.train(scene, polygons, target_hints=hints, **options), hints=hints)


def in_memory(bands, **options):
    return map_of(bands, toy.squares(affine=UNREFERENCED), **options)


@cache
def expected(group):
    bands = {
        "quad": files.t3_bands(C3),
        "single-look": files.t3_bands(files.covariance(CHANNELS)),
        "dual": files.real_bands(files.project(C3, files.TO_VV_VH), "C"),
        "intensity": files.renamed(files.powers(C3), "Sigma0_{}"),
    }[group]
    codes = in_memory(bands)
    assert toy.accuracy(codes) > 0.93
    return codes


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout(name, tmp_path):
    groups = {"quad": files.QUAD_LAYOUTS, "single-look": files.SINGLE_LOOK_LAYOUTS, "dual": files.DUAL_LAYOUTS}
    group = next((group for group, layouts in groups.items() if name in layouts), "intensity")
    hints = LAYOUTS[name](tmp_path, CHANNELS if group == "single-look" else C3)
    with open_scene(**hints) as scene:
        polygons = toy.squares(affine=Affine.identity())
        for feature in polygons:
            feature["geometry"]["coordinates"] = [scene.grid.to_map(np.array(feature["geometry"]["coordinates"][0]))]
    assert np.mean(map_of(hints.pop("source"), polygons, hints) == expected(group)) > 0.998


@pytest.mark.parametrize("method", ["lssvm", "quadratic", "fredholm", "wishart"])
def test_the_scale_of_both_scenes_does_not_matter(method, tmp_path):
    maps = []
    for scale in (1, 1e-6, 1e6):
        source, target = (files.write_tiff(tmp_path / f"{n}.tif", files.t3_bands(toy.c3(n) * scale)) for n in (0, 1))
        maps.append(map_of(target, toy.squares(), source=source, source_polygons=toy.many(), method=method))
    assert min(np.mean(other == maps[0]) for other in maps) > 0.998


def test_a_source_in_other_units_is_calibrated(tmp_path):
    source, target = (files.write_tiff(tmp_path / f"{n}.tif", files.t3_bands(toy.c3(n) * 1e6**n)) for n in (0, 1))
    for polygons in (None, toy.squares()):
        model = polsar.train(target, polygons, source, toy.many())
        assert model.trust > 0.5 and toy.accuracy(polsar.classify_array(target, model)) > 0.95


def test_the_order_of_the_polygons_does_not_matter():
    assert np.array_equal(map_of(files.t3_bands(C3), toy.squares(affine=UNREFERENCED)[::-1]), expected("quad"))


def test_every_member_of_a_stack_counts():
    dates = toy.c3(0, toy.TRUTH // 2), toy.c3(1, toy.TRUTH % 2)  # each tells only half of the classes apart
    bands = {f"{name}_date{n}": values for n, c3 in enumerate(dates) for name, values in files.t3_bands(c3).items()}
    for method in ("lssvm", "wishart", "fredholm", "quadratic"):
        assert toy.accuracy(in_memory(bands, method=method)) > 0.9


def test_quad_pol_teaches_dual_pol_once_its_channels_are_named(pair, tmp_path, caplog):
    caplog.set_level("INFO")
    dual = files.write_tiff(tmp_path / "c2.tif", files.real_bands(files.project(C3, files.TO_VV_VH), "C"))
    with pytest.raises(InputError, match="TARGET_CHANNELS"):
        polsar.train(dual, None, pair.source, toy.many())
    assert toy.accuracy(map_of(dual, None, {"channels": "VV,VH"}, source=pair.source, source_polygons=toy.many())) > 0.9
    assert "reduced to what both sides share: dual-pol VV/VH" in caplog.text
