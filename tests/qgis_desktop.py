"""The real QGIS desktop on a virtual screen, with the plugin installed in a profile of its own."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tools.checkout import PACKAGE, ROOT
from tools.package import copy_plugin

TOOLS = "Xvfb", "openbox", "xdotool"
# QGIS must not go to the network for news, updates or fonts.
_SETTINGS = f"""[PythonPlugins]
{PACKAGE}=true
processing=true
[qgis]
checkVersion=false
allowVersionCheck=false
[plugin-manager]
automatically-check-for-updates=false
[fonts]
downloadMissingFonts=false
[UI]
UITheme={{theme}}
[core]
NewsFeed\\httpsfeedqgisorg\\disabled=true
[app]
news-feed\\items\\httpsfeedqgisorg\\disabled=true
"""


@contextmanager
def desktop(folder, script, theme="default", screen="1400x900"):
    """The process of a QGIS that runs `script` once it has started. What it prints goes to folder/log.txt."""
    profile = folder / "profiles" / "default"
    copy_plugin(profile / "python" / "plugins")
    (profile / "QGIS").mkdir()
    (profile / "QGIS" / "QGIS3.ini").write_text(_SETTINGS.format(theme=theme))
    search = os.pathsep.join([str(Path(sys.base_prefix, "bin")), os.environ["PATH"]])
    program = shutil.which("qgis.bin", path=Path(sys.base_prefix, "bin")) or shutil.which("qgis", path=search)
    modules = os.pathsep.join(
        filter(None, [os.environ.get("PYTHONPATH"), *map(str, (ROOT / "tests", ROOT / "tests" / "panel"))])
    )
    with ExitStack() as processes, (folder / "log.txt").open("w") as log:

        def start(*command, **options):
            process = subprocess.Popen(command, **{"stdout": log, "stderr": log, "cwd": folder, **options})
            processes.callback(process.wait)
            processes.callback(process.terminate)
            return process

        server = start(
            "Xvfb",
            "-displayfd",
            "1",
            "-dpi",
            "96",
            "-nolisten",
            "tcp",
            "-screen",
            "0",
            f"{screen}x24",
            stdout=subprocess.PIPE,
        )
        environment = {**os.environ, "DISPLAY": f":{server.stdout.readline().decode().strip()}", "HOME": str(folder)}
        environment |= {"QT_QPA_PLATFORM": "xcb", "PATH": search, "PYTHONPATH": modules}
        environment["XDG_CACHE_HOME"] = str(folder / "cache")
        environment.pop("QGIS_CUSTOM_CONFIG_PATH", None)
        start("openbox", env=environment)
        yield start(
            program, "--nologo", "--noversioncheck", "--profiles-path", folder, "--code", script, env=environment
        )
