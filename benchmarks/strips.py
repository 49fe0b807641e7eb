"""Time the classification of a wide DEFLATE GeoTIFF in strips, and as one strip, against the same in tiles."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from osgeo import gdal

from polsar_transfer.core.scene.opening import open_scene
from tests import product_files as files

from .readers import fields, measure, model_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--height", type=int, default=600)
    parser.add_argument("--width", type=int, default=20000)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    gdal.UseExceptions()
    bands = files.t3_bands(files.covariance(fields(options.height, options.width)))
    blocks = {"tiles": {}, "strips": {"tiled": False}, "one strip": {"tiled": False, "blockysize": options.height}}
    print("| T3, DEFLATE | Classify, s | Against tiles | The same in processor time |\n|---|---|---|---|")
    model = baseline = None
    for name, profile in blocks.items():
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            path = files.write_tiff(
                folder / "t3.tif", bands, compress="deflate", zlevel=1, interleave="pixel", **profile
            )
            with open_scene(path) as scene:
                model = model or model_of(scene)
            _, wall, processor = measure({"source": path}, model, folder, options.repeats)
        baseline = baseline or (wall, processor)
        print(f"| {name} | {wall:.2f} | {wall / baseline[0]:.2f} | {processor / baseline[1]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
