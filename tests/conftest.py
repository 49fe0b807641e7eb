import os
import sys
from pathlib import Path

import pytest

from tools.checkout import ROOT, load_package

load_package()

_QGIS, _STATUS = pytest.StashKey(), pytest.StashKey()


@pytest.fixture(scope="session")
def shared_data():
    """Real scenes, which are not part of the repository."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real scenes are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def processing(request, tmp_path_factory):
    """QGIS's `processing` module, with the plugin loaded in an empty profile."""
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    os.environ["QGIS_CUSTOM_CONFIG_PATH"] = str(tmp_path_factory.mktemp("profile"))
    from qgis.core import QgsApplication

    application = QgsApplication([], False)
    application.initQgis()
    sys.path.append(str(Path(application.pkgDataPath(), "python", "plugins")))
    import processing
    from processing.core.Processing import Processing

    from polsar_transfer import classFactory

    Processing.initialize()
    plugin = classFactory(None)
    plugin.initGui()
    request.config.stash[_QGIS] = application, plugin
    return processing


@pytest.fixture(scope="session")
def pair(tmp_path_factory):
    """Two small scenes on disk, with their polygons."""
    from toy_scenes import write_pair

    return write_pair(tmp_path_factory.mktemp("toy"))


def pytest_sessionfinish(session, exitstatus):
    session.config.stash[_STATUS] = exitstatus


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    if _QGIS in config.stash:  # QGIS can crash while Python tears its objects down
        sys.stdout.flush()
        os._exit(config.stash[_STATUS])
