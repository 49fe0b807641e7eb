"""The real qgis_process, with the plugin installed in a profile of its own."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from .checkout import PACKAGE
from .package import copy_plugin


class QgisProcess:
    """Installs the checkout, or else a plugin zip, into a new profile under `folder`."""

    def __init__(self, folder: Path, plugin_zip: Path | None = None) -> None:
        search = os.pathsep.join([str(Path(sys.base_prefix, "bin")), os.environ["PATH"]])
        program = shutil.which("qgis_process", path=search)
        if program is None:
            raise RuntimeError("qgis_process is not on the PATH")
        self.program = shutil.which(f"{program}.bin") or program  # Debian 12's wrapper script is broken
        self.folder, plugins = folder, folder / "profiles" / "default" / "python" / "plugins"
        self.environment = {**os.environ, "QGIS_CUSTOM_CONFIG_PATH": str(folder), "QT_QPA_PLATFORM": "offscreen"}
        self.environment["QGIS_PLUGINPATH"] = str(plugins)
        self.environment["PATH"] = search  # its embedded Python takes its library from the first python3 there
        if plugin_zip:
            shutil.unpack_archive(plugin_zip, plugins)
        else:
            copy_plugin(plugins)
        self.call([self.program, "plugins", "enable", PACKAGE]).check_returncode()

    def command(self, algorithm: str, **parameters: Any) -> list[str]:
        return [
            self.program,
            "--json",
            "run",
            algorithm,
            "--",
            *(f"{key}={value}" for key, value in parameters.items()),
        ]

    def call(self, command: list[str]) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, env=self.environment, cwd=self.folder, capture_output=True, encoding="utf-8", check=False
        )

    def run(self, algorithm: str, **parameters: Any) -> dict[str, Any]:
        """What qgis_process printed: `results`, `log` and more."""
        finished = self.call(self.command(algorithm, **parameters))
        if finished.returncode:
            raise RuntimeError(f"{algorithm} failed: {finished.stderr}")
        return json.loads(finished.stdout)
