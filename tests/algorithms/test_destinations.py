"""Nothing of the user's is overwritten."""

import shutil
from pathlib import Path

import label_files
import pytest
import toy_scenes as toy
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsRemappingSinkDefinition,
    QgsVectorLayer,
)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.endswith(("-wal", "-shm"))}


@pytest.fixture
def model(run, pair):
    return run("train", **pair.inputs, METHOD="wishart", MODEL="TEMPORARY_OUTPUT")["MODEL"]


@pytest.fixture
def refused(run, tmp_path):
    def refused(message, algorithm, **parameters):
        before = contents(tmp_path)
        with pytest.raises(QgsProcessingException, match=message):
            run(algorithm, **parameters)
        assert contents(tmp_path) == before

    return refused


def behind_vrts(path, source):
    """A VRT of a VRT of a warped VRT of a copy."""
    shutil.copy(source, path)
    names = [str(path.with_name(f"{path.stem}{n}.vrt")) for n in range(3)]
    gdal.Warp(names[0], str(path), format="VRT")
    gdal.BuildVRT(names[1], names[:1])
    outer = gdal.BuildVRT(names[2], names[1:2])
    for number, name in enumerate(gdal.Info(source, format="json")["bands"], 1):
        outer.GetRasterBand(number).SetDescription(name.get("description", ""))
    return names[2]


def test_no_output_replaces_a_file_behind_virtual_rasters(refused, pair, model, tmp_path):
    scene, cover = str(tmp_path / "scene.tif"), str(tmp_path / "cover.tif")
    nested = behind_vrts(Path(scene), pair.target)
    labels = behind_vrts(Path(cover), label_files.write_codes(tmp_path / "codes.tif", toy.TRUTH.astype("u1")))
    for algorithm, parameters in (
        ("transferclassify", pair.inputs | {"TARGET_RASTER": nested, "OUTPUT": scene}),
        ("transferclassify", pair.inputs | {"SOURCE_RASTER": nested, "CONFIDENCE": scene}),
        ("transferclassify", {"TARGET_RASTER": pair.target, "TARGET_LABELS": labels, "OUTPUT": cover}),
        ("classify", {"INPUT": nested, "MODEL": model, "SCORES": scene}),
        ("paulirgb", {"INPUT": nested, "OUTPUT": scene}),
        ("import", {"INPUT": nested, "OUTPUT": str(tmp_path / "scene0.vrt")}),
        ("assess", {"INPUT": labels, "REFERENCE": pair.reference, "ERRORS": cover}),
    ):
        refused("also an input", algorithm, **parameters)


def test_no_output_replaces_a_model_a_table_or_a_vector_input(refused, pair, model, tmp_path):
    saved, table, mask = shutil.copy(model, tmp_path), tmp_path / "classes.csv", str(tmp_path / "mask.gpkg")
    table.write_text("water,sea\n")
    gdal.VectorTranslate(mask, pair.reference, layerName="mask")
    refused("also an input", "train", **pair.inputs, SOURCE_MODELS=[saved], MODEL=saved)
    refused("also an input", "compare", **pair.inputs, CLASS_MAP=str(table), TABLE=str(table))
    for output in (mask, mask.removesuffix(".gpkg"), f"ogr:dbname='{mask}' table=\"mask\" (geom)"):
        refused("also an input", "suggest", INPUT=pair.target, MODEL=model, MASK=mask, OUTPUT=output)
    outputs = dict.fromkeys(("SOURCE_RASTER", "TARGET_RASTER", "REFERENCE"), "TEMPORARY_OUTPUT")
    refused("Two outputs", "demodata", **outputs, SOURCE_POLYGONS=mask, TARGET_POLYGONS=mask)


@pytest.mark.skipif(Qgis.QGIS_VERSION_INT < 32400, reason="in QGIS 3.22 no algorithm can add to an open GeoPackage")
def test_a_geopackage_in_use_may_gain_a_table(run, pair, model, tmp_path):
    mask = str(tmp_path / "mask.gpkg")
    gdal.VectorTranslate(mask, pair.reference, layerName="mask")
    run(
        "suggest",
        INPUT=pair.target,
        MODEL=model,
        MASK=mask,
        COUNT=2,
        OUTPUT=f"ogr:dbname='{mask}' table=\"new\" (geom)",
    )
    assert [QgsVectorLayer(f"{mask}|layername={name}").featureCount() for name in ("mask", "new")] == [4, 2]


def test_suggestions_may_be_appended_to_an_open_layer(run, pair, model, tmp_path):
    path = str(tmp_path / "labels.shp")
    gdal.VectorTranslate(path, pair.reference)
    layer, remapping = QgsProject.instance().addMapLayer(QgsVectorLayer(path)), QgsRemappingSinkDefinition()
    remapping.setDestinationFields(layer.fields())
    remapping.setDestinationWkbType(layer.wkbType())
    output = QgsProcessingOutputLayerDefinition(path)
    output.setRemappingDefinition(remapping)
    run("suggest", INPUT=pair.target, MODEL=model, COUNT=2, OUTPUT=output)
    assert len(list(QgsVectorLayer(path).getFeatures())) == 6


def test_an_output_that_the_project_shows_is_refused_until_its_layer_is_removed(run, refused, pair, model, tmp_path):
    job = {"INPUT": pair.target, "MODEL": model}
    shown = QgsProject.instance().addMapLayer(QgsRasterLayer(run("classify", **job)["OUTPUT"], "Class map"))
    squares = run("suggest", **job, COUNT=2, OUTPUT=str(tmp_path / "squares.geojson"))["OUTPUT"]
    QgsProject.instance().addMapLayer(QgsVectorLayer(squares, "Squares"))
    refused("open in the project as the layer 'Class map'", "classify", **job)
    refused("open in the project as the layer 'Squares'", "suggest", **job, OUTPUT=squares)
    QgsProject.instance().removeMapLayer(shown)
    assert toy.accuracy(toy.read(run("classify", **job)["OUTPUT"])) > 0.9


@pytest.mark.parametrize("has_style", [True, False])
def test_a_map_neither_replaces_nor_becomes_the_style_of_its_namesake(run, pair, model, tmp_path, has_style):
    scene = shutil.copy(pair.target, str(tmp_path / "scene.tiff"))
    if has_style:
        QgsRasterLayer(scene).saveNamedStyle(str(tmp_path / "scene.qml"))
    before = contents(tmp_path)
    for _ in range(2):
        run("classify", INPUT=scene, MODEL=model, OUTPUT=str(tmp_path / "scene.tif"))
    assert contents(tmp_path).get("scene.qml") == before.get("scene.qml")


def test_a_map_replaces_its_own_style_but_not_one_that_the_user_keeps(run, pair, tmp_path):
    def style_after(names, output):
        polygons = toy.write_geojson(tmp_path / "polygons.geojson", toy.squares(names))
        run("transferclassify", TARGET_RASTER=pair.target, TARGET_POLYGONS=polygons, OUTPUT=str(output))
        return output.with_suffix(".qml").read_text(encoding="utf-8")

    assert "first" in style_after(("first", "other"), tmp_path / "map.tif")
    QgsRasterLayer(str(tmp_path / "map.tif")).saveNamedStyle(str(tmp_path / "house.qml"))
    (tmp_path / "map.gpkg").touch()
    assert "second" in style_after(("second", "other"), tmp_path / "map.tif")
    assert "first" in style_after(("second", "other"), tmp_path / "house.tif")


def test_both_ways_of_asking_for_raster_formats_offer_tiff(processing):
    provider = QgsApplication.processingRegistry().providerById("polsar")
    assert provider.supportedOutputRasterLayerExtensions() == ["tif", "tiff", "vrt"]
    assert len(provider.supportedOutputRasterLayerFormatAndExtensions()) == 3
