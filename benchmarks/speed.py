"""Classify 16 Mpx into 14 classes through qgis_process, beside Orfeo ToolBox (Debian's otb-bin), in one run."""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from polsar_transfer.core.features.window_means import WindowMeans
from polsar_transfer.core.io.rasters.geotiff import raster_writer
from polsar_transfer.core.model.methods import METHODS
from polsar_transfer.core.parallel import map_in_order
from polsar_transfer.core.polsar.signatures import log_spans
from polsar_transfer.core.scene.opening import open_scene
from tools.qgis_process import QgisProcess

from .common import QUIET, print_header, print_row
from .timing import Stopwatch, cost, repeated, simulated

SIZE = 4000


def write_features(raster: Path, path: Path) -> None:
    """Ten ordinary features of 5 x 5 windows. The time that this takes is not counted against Orfeo ToolBox."""
    with (
        open_scene(raster) as scene,
        raster_writer(path, scene.grid, "0123456789", np.float32, COMPRESS="NONE") as writer,
    ):
        features = WindowMeans(scene.mode, 5)
        for tile in scene.grid.window.tiles(512, 512):
            means = features.read(scene, tile).values
            writer.write(tile, np.concatenate([features.signatures(means), log_spans(means, scene.mode)]))


def orfeo_seconds(classifier: str, features: Path, polygons: Path, folder: Path) -> float:
    # It is the system's program, and must not load the libraries or data of a conda environment.
    environment = {"PATH": os.defpath, "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": str(os.cpu_count())}
    model, output = folder / f"{classifier}.txt", folder / "orfeo.tif"
    training = (
        "-io.il",
        features,
        "-io.vd",
        polygons,
        "-sample.vfn",
        "class",
        "-classifier",
        classifier,
        "-io.out",
        model,
    )
    cost(["otbcli_TrainImagesClassifier", *training], environment)
    return cost(["otbcli_ImageClassifier", "-in", features, "-model", model, "-out", output], environment).seconds


def reading_seconds(raster: Path) -> float:
    start = time.perf_counter()
    with open_scene(raster) as scene:
        for _ in map_in_order(scene.read, scene.grid.window.tiles(256, 1024), None, QUIET):
            pass
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libsvm", action="store_true", help="also time Orfeo ToolBox's SVM, which takes minutes")
    parser.add_argument("--huge", action="store_true", help="also classify 160 Mpx, which needs 6 GB of disk")
    options = parser.parse_args()
    inputs = simulated(1024) | simulated(SIZE, 1)
    raster = inputs["TARGET_RASTER"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        qgis, output = QgisProcess(folder), folder / "map.tif"
        timed = Stopwatch(qgis, repeats=3)
        write_features(raster, folder / "features.tif")
        os.sync()
        peer = folder / "features.tif", inputs["TARGET_POLYGONS"], folder
        forest = orfeo_seconds("rf", *peer)

        def row(name: str, seconds: float, megabytes: object = "", scenes: int = 1) -> None:
            speeds = f"{scenes * SIZE**2 / 1e6 / seconds:.2f}", scenes * forest / seconds
            print_row(name, f"{seconds:.2f}", *speeds, megabytes and f"{megabytes:.0f}")

        print_header("", "Seconds", "Mpx/s", "Times the forest's speed", "MB above idle")
        row("Orfeo ToolBox random forest", forest)
        if options.libsvm:
            row("Orfeo ToolBox libsvm", orfeo_seconds("libsvm", *peer))
        row("Reading the T3 file", reading_seconds(raster))
        for method in METHODS:
            timed("train", **inputs, METHOD=method, MODEL=folder / f"{method}.json")
            row(
                f"`classify`, {method}",
                *timed("classify", INPUT=raster, MODEL=folder / f"{method}.json", OUTPUT=output),
            )
        model = folder / "lssvm.json"
        for extra in ("CONFIDENCE", "SCORES"):
            more = {extra: folder / "extra.tif"}
            row(f"`classify` with `{extra}`", *timed("classify", INPUT=raster, MODEL=model, OUTPUT=output, **more))
        row("`transferclassify`, training included", *timed("transferclassify", **inputs, OUTPUT=output))
        if options.huge:
            huge, timed = repeated(raster, 2, 5), Stopwatch(qgis, repeats=1)
            os.sync()
            row("`classify`, lssvm, 160 Mpx", *timed("classify", INPUT=huge, MODEL=model, OUTPUT=output), 10)
            earlier = huge.with_stem("earlier")
            if not earlier.exists():
                os.link(huge, earlier)
            job = {"TARGET_RASTER": huge, "SOURCE_RASTER": earlier, "OUTPUT": folder / "later.tif"}
            spent = timed("transferclassify", **job, SOURCE_LABELS=output, TARGET_EXTRA=output)
            row("`transferclassify`, 160 Mpx, with full overlap, a label raster and an extra raster", *spent, 10)


if __name__ == "__main__":
    main()
