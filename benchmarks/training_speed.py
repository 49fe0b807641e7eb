"""Time `train` through qgis_process on the first task of each family of the suite."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

from tools.qgis_process import QgisProcess

from .common import arguments, print_header, print_row, suite_folder
from .timing import Stopwatch


def main() -> None:
    options = arguments(__doc__).parse_args()
    suite = suite_folder(options.folder, options.seeds[0])
    tasks = {task["family"]: task for task in reversed(json.loads((suite / "tasks.json").read_text()))}
    with tempfile.TemporaryDirectory() as scratch:
        timed = Stopwatch(QgisProcess(Path(scratch)), repeats=3)
        print_header("Seconds", *reversed(tasks))
        for method in ("lssvm", "fredholm"):
            seconds = []
            for task in reversed(tasks.values()):
                rasters = {f"{role.upper()}_RASTER": suite / task[role] for role in ("source", "target")}
                layers = {
                    f"{role.upper()}_POLYGONS": suite / task["name"] / f"{role}.gpkg" for role in ("source", "target")
                }
                seconds.append(
                    timed("train", **rasters, **layers, METHOD=method, MODEL=Path(scratch, "model.json")).seconds
                )
            print_row(method, *(f"{value:.2f}" for value in seconds))


if __name__ == "__main__":
    main()
