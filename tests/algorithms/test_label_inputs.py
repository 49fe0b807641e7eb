"""Label rasters, CLASS_MAP, LEGEND and awkward vector files, through Processing."""

import label_files
import numpy as np
import pytest
import toy_scenes as toy
from label_files import CODES, HEX
from osgeo import gdal
from qgis.core import (
    QgsPalettedRasterRenderer,
    QgsProcessingException,
    QgsProject,
    QgsRasterLayer,
    QgsRasterRange,
)
from qgis.PyQt.QtGui import QColor
from rasterio.features import rasterize


def legend_of(path):
    layer = QgsRasterLayer(path)
    return {entry.label: (entry.value, entry.color.name()) for entry in layer.renderer().classes()}


@pytest.mark.parametrize("side", ["TARGET", "SOURCE"])
def test_a_raster_of_the_polygons_gives_their_map(mapped, pair, tmp_path, side):
    items = {"TARGET": toy.squares(CODES.tolist()), "SOURCE": toy.many(CODES.tolist())}
    inputs = pair.inputs | {f"{s}_POLYGONS": toy.write_geojson(tmp_path / f"{s}.geojson", items[s]) for s in items}
    shapes = [(item["geometry"], item["properties"]["class"]) for item in items[side]]
    raster = label_files.write_codes(
        tmp_path / "labels.tif", rasterize(shapes, toy.SHAPE, fill=255, transform=toy.AFFINE, dtype="u1")
    )
    assert np.array_equal(mapped(**inputs | {f"{side}_POLYGONS": None, f"{side}_LABELS": raster}), mapped(**inputs))
    with pytest.raises(QgsProcessingException, match=f"Both {side}_POLYGONS and {side}_LABELS"):
        mapped(**inputs, **{f"{side}_LABELS": raster})


def test_a_land_cover_map_meets_text_polygons_by_name_and_keeps_its_codes_and_colours(run, pair, tmp_path):
    cover = label_files.land_cover(tmp_path / "cover.tif")
    output = run("transferclassify", **pair.inputs | {"SOURCE_POLYGONS": None}, SOURCE_LABELS=cover)["OUTPUT"]
    assert legend_of(output) == dict(zip(toy.NAMES, zip(CODES, HEX)))
    assert np.mean(toy.read(output) == CODES[toy.TRUTH]) > 0.95


def test_a_label_layer_counts_as_qgis_shows_it(run, pair, tmp_path):
    layer = QgsRasterLayer(label_files.write_codes(tmp_path / "labels.tif", toy.TRUTH.astype("u1")))
    layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(3, 3)])
    classes = [QgsPalettedRasterRenderer.Class(n, QColor(HEX[n]), toy.NAMES[n]) for n in range(4)]
    layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, classes))
    layer.saveNamedStyle(str(tmp_path / "labels.qml"))
    for labels in (layer.source(), QgsProject.instance().addMapLayer(layer)):
        output = run("transferclassify", TARGET_RASTER=pair.target, TARGET_LABELS=labels)["OUTPUT"]
        assert legend_of(output) == {toy.NAMES[n]: (n, HEX[n]) for n in range(3)}


@pytest.mark.parametrize("form", ["list", "rows", "text", "file"])
def test_class_map_gives_the_map_of_polygons_that_were_edited_to_match(mapped, pair, tmp_path, form):
    rows = [["Lake", "water"], ["oak", "forest"], ["pine, tall", "forest"], ["cloud", ""]]
    text = "\n".join(f'"{old}",{new}' for old, new in rows)
    (tmp_path / "a,b.csv").write_text(f"from,to\n{text}")
    forms = {
        "list": np.ravel(rows).tolist(),
        "rows": rows,
        "text": text.replace("\n", ","),
        "file": str(tmp_path / "a,b.csv"),
    }
    items = toy.many(("lake", "oak", "town", "crop")) + toy.squares(("cloud",) * 4, [(6, 6)])
    items[9]["properties"]["class"] = "pine, tall"
    source = toy.write_geojson(tmp_path / "source.geojson", items)
    renamed = mapped(**pair.inputs | {"SOURCE_POLYGONS": source}, CLASS_MAP=forms[form])
    assert np.array_equal(renamed, mapped(**pair.inputs))


def test_a_new_class_recolours_nothing_and_with_a_legend_renumbers_nothing(run, pair, tmp_path):
    def legend(names, output, **more):
        polygons = toy.write_geojson(tmp_path / f"{output}.geojson", toy.squares(names))
        job = {"TARGET_RASTER": pair.target, "TARGET_POLYGONS": polygons, "OUTPUT": str(tmp_path / f"{output}-map.tif")}
        return legend_of(run("transferclassify", **job, **more)["OUTPUT"])

    names = "water", "polder", "beach", "zone b"
    old = legend(("water", "polder", "town", "zone b"), "old")
    new, kept = legend(names, "new"), legend(names, "kept", LEGEND=str(tmp_path / "old-map.tif"))
    assert [new[name][0] for name in sorted(names)] == [1, 2, 3, 4]
    assert all(new[name][1] == old[name][1] and kept[name] == old[name] for name in names if name != "beach")
    assert kept["beach"][0] == 5  # not the 2 that meant town
    cover = label_files.land_cover(tmp_path / "cover.tif", codes=np.uint8([80, 2, 50, 40]))
    recoded = run(
        "transferclassify", TARGET_RASTER=pair.target, TARGET_LABELS=cover, LEGEND=str(tmp_path / "old-map.tif")
    )
    codes = {name: code for name, (code, _) in legend_of(recoded["OUTPUT"]).items()}
    assert codes == {"Water": 3, "Town": 2, "Crop": 40, "Forest": 5}


def test_a_text_map_is_assessed_against_its_codes_or_a_raster_and_shows_its_errors(run, pair, tmp_path):
    output = run("transferclassify", **pair.inputs, MIN_CONFIDENCE=0.7)["OUTPUT"]
    codes, numbers = toy.read(output), np.uint8([4, 2, 3, 1])
    truth = np.where(np.arange(112) < 100, CODES[toy.TRUTH], 255).astype("u1")
    truth[:20, :20] = CODES[1]
    named = label_files.write_codes(tmp_path / "named.tif", truth)
    label_files.write_table(named, [("Value", 0, 5), ("Name", 2, 2)], zip(CODES, toy.NAMES))
    for reference in (
        {"REFERENCE": toy.write_geojson(tmp_path / "codes.geojson", toy.whole_fields(numbers.tolist()))},
        {"REFERENCE_RASTER": label_files.write_codes(tmp_path / "codes.tif", numbers[toy.TRUTH])},
    ):
        assert run("assess", INPUT=output, **reference)["OVERALL_ACCURACY"] == pytest.approx(toy.accuracy(codes))
    found = run("assess", INPUT=output, REFERENCE_RASTER=named, ERRORS=str(tmp_path / "errors.tif"))
    right = np.r_[0, CODES[np.argsort(numbers)], np.zeros(251)][codes] == truth
    assert np.array_equal(toy.read(found["ERRORS"]), np.select([truth == 255, codes == 255, right], [255, 2, 0], 1))
    assert found["OVERALL_ACCURACY"] == pytest.approx(right[:, :100].mean())
    assert list(legend_of(found["ERRORS"])) == ["right", "wrong", "unclassified"]
    with pytest.raises(QgsProcessingException, match="set REFERENCE or REFERENCE_RASTER"):
        run("assess", INPUT=output)


@pytest.mark.parametrize("suffix", ["kml", "gpkg"])
def test_a_file_of_several_layers_needs_one_named(mapped, pair, tmp_path, suffix):
    def folder(name):
        marks = [
            f"<Placemark><name>{item['properties']['class']}</name><Polygon><outerBoundaryIs><LinearRing><coordinates>"
            + " ".join(f"{x!r},{y!r}" for x, y in item["geometry"]["coordinates"][0])
            + "</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark>"
            for item in toy.squares(toy.NAMES if name == "second" else "ab")
        ]
        return f"<Folder><name>{name}</name>{''.join(marks)}</Folder>"

    document = (
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folder("first")}{folder("second")}</Document></kml>'
    )
    (tmp_path / "two.kml").write_text(document)
    gdal.VectorTranslate(str(tmp_path / "two.gpkg"), str(tmp_path / "two.kml"))
    job = {"TARGET_RASTER": pair.target, "TARGET_FIELD": "name"}
    with pytest.raises(QgsProcessingException, match=r"several layers \(first, second\)"):
        mapped(**job, TARGET_POLYGONS=str(tmp_path / f"two.{suffix}"))
    assert toy.accuracy(mapped(**job, TARGET_POLYGONS=f"{tmp_path}/two.{suffix}|layername=second")) > 0.9


@pytest.mark.parametrize("west", [1, -170])
def test_a_long_edge_of_a_mask_follows_its_parallel(mapped, pair, tmp_path, west):
    scene = str(tmp_path / "utm.tif")
    gdal.Translate(scene, pair.target, outputSRS="EPSG:32631", outputBounds=(494_400, 5_766_000, 505_600, 5_756_400))
    affine = toy.Affine(100, 0, 494_400, 0, -100, 5_766_000)
    polygons = toy.write_geojson(tmp_path / "plain.geojson", toy.squares(affine=affine))
    gdal.VectorTranslate(str(tmp_path / "utm.gpkg"), polygons, dstSRS="EPSG:32631", reproject=False)
    ring = [(west, 47), (west, 52), (6 - west, 52), (6 - west, 47), (west, 47)]
    mask = toy.write_geojson(tmp_path / "mask.geojson", toy.features([{"type": "Polygon", "coordinates": [ring]}], [1]))
    inside = mapped(TARGET_RASTER=scene, TARGET_POLYGONS=str(tmp_path / "utm.gpkg"), MASK=mask) != 255
    # 52 degrees north is 5,761,038 m on the central meridian, which is 49.6 pixels down.
    assert not inside[:50].any() and inside[50:].all()
