import pytest
import toy_scenes as toy
from qgis.core import QgsProject


@pytest.fixture
def run(processing, tmp_path):
    def run(name, feedback=None, **parameters):
        if name in ("transferclassify", "classify"):
            parameters.setdefault("OUTPUT", str(tmp_path / "map.tif"))
        return processing.run(f"polsar:{name}", parameters, feedback=feedback)

    yield run
    QgsProject.instance().clear()


@pytest.fixture
def mapped(run):
    return lambda **parameters: toy.read(run("transferclassify", **parameters)["OUTPUT"])
