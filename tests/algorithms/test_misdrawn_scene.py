"""A simulated scene that QGIS draws away from its control points, from polygons to a map."""

import json

import field_scenes as fields
import misdrawn_scenes as misdrawn
import numpy as np
import pytest


@pytest.mark.parametrize("place", [misdrawn.true_place, misdrawn.drawn_place])
def test_the_map_lies_on_the_ground_wherever_the_polygons_come_from(run, tmp_path, place):
    scene, layout = misdrawn.write_scene(tmp_path / "scene.tif")
    polygons, crs = tmp_path / "labels.geojson", {"type": "name", "properties": {"name": misdrawn.CRS}}
    features = misdrawn.polygons(layout, place, 3)
    polygons.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    files = {"CONFIDENCE": str(tmp_path / "confidence.tif"), "MODEL": str(tmp_path / "model.json")}
    files["REPORT"] = str(tmp_path / "report.html")
    trained = run("transferclassify", TARGET_RASTER=scene, TARGET_POLYGONS=str(polygons), TARGET_FIELD="class", **files)
    again = run("classify", INPUT=scene, MODEL=files["MODEL"], OUTPUT=str(tmp_path / "again.tif"))
    for results in (trained, again):
        assert fields.accuracy(misdrawn.on_the_ground(results["OUTPUT"])[0], layout) > 0.93
    assert np.nanmedian(misdrawn.on_the_ground(files["CONFIDENCE"])) > 0.8
