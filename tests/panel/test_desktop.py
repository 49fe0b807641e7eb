"""Start the QGIS desktop, and have it run in_desktop.py. POLSAR_DESKTOP_TESTS selects tests there, as -k does."""

import os
import shutil
from pathlib import Path

import pytest
from qgis_desktop import TOOLS, desktop

_SCRIPT = """
import os, sys, pytest
from qgis.PyQt.QtCore import QTimer

def run():
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    status = pytest.main({arguments!r})
    sys.stdout.flush()
    os._exit(status)

QTimer.singleShot(1000, run)
"""


@pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason=f"needs {', '.join(TOOLS)}")
def test_the_panel_in_the_desktop(tmp_path):
    tests, script = Path(__file__).with_name("in_desktop.py"), tmp_path / "start.py"
    arguments = [str(tests), "-v", "--noconftest", "--basetemp", str(tmp_path / "tests"), "--tb=short", "-x"]
    arguments += ["-p", "no:cacheprovider", "-k", os.environ.get("POLSAR_DESKTOP_TESTS", "")]
    script.write_text(_SCRIPT.format(arguments=arguments))
    with desktop(tmp_path, script) as qgis:
        status = qgis.wait(900)
    log = (tmp_path / "log.txt").read_text(errors="replace")
    print(log)
    assert status == 0 and " passed" in log
