"""polsar:decompose against polsartools: how far their bands differ, and how long each takes."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from osgeo import gdal

from tools.qgis_process import QgisProcess

from .common import print_header, print_row, read
from .timing import Stopwatch, cost, simulated

WINDOW = 5
_BORDER = 8  # pixels that are not compared, since polsartools does not average up to the scene's edge
# Each case: our DECOMPOSITION, the matrix, the function of polsartools, and its file for each of our bands.
CASES = [
    ("h-a-alpha", "T3", "h_a_alpha_fp", {"entropy": "H_fp", "anisotropy": "anisotropy_fp", "alpha": "alpha_fp"}),
    ("h-a-alpha", "C2", "h_alpha_dp", {"entropy": "Hdp", "alpha": "alphadp"}),
    (
        "freeman",
        "T3",
        "freeman_3c",
        {"double_bounce": "Freeman_3c_dbl", "volume": "Freeman_3c_vol", "surface": "Freeman_3c_odd"},
    ),
]


def write_folders(size: int, parent: Path) -> None:
    """A T3 and a C2 folder of one file per element, which both programs read. The C2 is a corner of the T3."""
    scene = gdal.Open(str(simulated(size)["SOURCE_RASTER"]))
    for matrix in ("T3", "C2"):
        (parent / matrix).mkdir()
        for number in range(1, scene.RasterCount + 1):
            element = scene.GetRasterBand(number).GetDescription()[1:]
            if matrix == "T3" or "3" not in element:
                gdal.Translate(str(parent / matrix / f"{matrix[0]}{element}.tif"), scene, bandList=[number])


def differences(ours: Path, folder: Path, theirs: dict[str, str]) -> str:
    """The median and the 99.9th percentile. Powers are compared as shares of the span."""
    dataset = gdal.Open(str(ours))
    names, bands = [dataset.GetRasterBand(n).GetDescription() for n in (1, 2, 3)], dataset.ReadAsArray()
    scale, texts = bands.sum(0) if "volume" in names else 1, []
    for name, file in theirs.items():
        gaps = (np.abs(bands[names.index(name)] - read(folder / f"{file}.tif")) / scale)[
            _BORDER:-_BORDER, _BORDER:-_BORDER
        ]
        texts.append("{} {:.1g} ({:.1g})".format(name, *np.nanpercentile(gaps, [50, 99.9])))
    return ", ".join(texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="a Python that has polsartools")
    parser.add_argument("--size", type=int, default=4000, help="pixels a side")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parent, output = Path(scratch), Path(scratch, "ours.tif")
        write_folders(options.size, parent)
        stopwatch = Stopwatch(QgisProcess(parent), 3)
        importing = cost([options.python, "-c", "import polsartools"], repeats=3).seconds
        print_header("", "seconds", "polsartools", "times faster", "differences: median (99.9th percentile)")
        for kind, matrix, function, files in CASES:
            folder = parent / matrix
            ours = stopwatch(
                "decompose", INPUT=folder / f"{matrix[0]}11.tif", DECOMPOSITION=kind, WINDOW=WINDOW, OUTPUT=output
            ).seconds
            call = f"polsartools.{function}({str(folder)!r}, win={WINDOW}, max_workers={os.cpu_count()})"
            theirs = cost([options.python, "-c", f"import polsartools; {call}"]).seconds - importing
            print_row(f"{kind}, {matrix}", ours, theirs, theirs / ours, differences(output, folder, files))


if __name__ == "__main__":
    main()
