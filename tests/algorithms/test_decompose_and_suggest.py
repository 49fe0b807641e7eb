"""Through processing.run and qgis_process."""

import pytest
import toy_scenes as toy
from qgis.core import QgsProject, QgsRasterLayer

from tools.qgis_process import QgisProcess


@pytest.mark.parametrize(("kind", "bands", "gamma"), [("h-a-alpha", [3, 1, 2], 1), ("freeman", [1, 2, 3], 2)])
def test_a_decomposition_is_styled_when_loaded_and_when_opened_later(processing, pair, tmp_path, kind, bands, gamma):
    output = str(tmp_path / "mechanisms.tif")
    processing.runAndLoadResults("polsar:decompose", {"INPUT": pair.target, "DECOMPOSITION": kind, "OUTPUT": output})
    for layer in (*QgsProject.instance().mapLayers().values(), QgsRasterLayer(output)):
        renderer = layer.renderer()
        assert renderer.usesBands() == bands and layer.brightnessFilter().gamma() == gamma
        assert renderer.redContrastEnhancement().minimumValue() == 0
        assert (renderer.redContrastEnhancement().maximumValue() == 90) == (kind == "h-a-alpha")
    assert len(QgsProject.instance().mapLayers()) == 1
    QgsProject.instance().clear()


def test_suggesting_needs_no_model(processing, pair):
    layer = processing.run("polsar:suggest", {"INPUT": pair.target, "COUNT": 4, "OUTPUT": "memory:"})["OUTPUT"]
    centres = [~toy.AFFINE * tuple(feature.geometry().centroid().asPoint()) for feature in layer.getFeatures()]
    assert sorted(toy.TRUTH[int(row), int(column)] for column, row in centres) == [0, 1, 2, 3]
    assert not any(feature["predicted"] or feature["class"] for feature in layer.getFeatures())


def test_qgis_process_never_imports_the_panel(pair, tmp_path):
    qgis = QgisProcess(tmp_path)
    (entrance,) = tmp_path.rglob("polsar_transfer/panel/__init__.py")
    entrance.write_text("import os; os._exit(3)")
    assert qgis.run("polsar:decompose", INPUT=pair.target, OUTPUT=tmp_path / "out.tif")["results"]["OUTPUT"]
