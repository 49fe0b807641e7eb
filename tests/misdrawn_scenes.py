"""A simulated scene of fields whose control points bend in a way that QGIS's polynomial cannot follow."""

import field_scenes as fields
import numpy as np
import product_files as files
import rasterio
import toy_scenes as toy
from rasterio.control import GroundControlPoint

CRS, X, Y = "EPSG:32631", 500_000, 5_400_000
_ROWS, _COLUMNS = np.mgrid[0:241:12, 0:289:24].reshape(2, -1).astype(float)


def true_place(row, column):
    return X + 10 * column + 220 * np.sin(row / 19), Y - 10 * row


GCPS = [*map(GroundControlPoint, _ROWS, _COLUMNS, *true_place(_ROWS, _COLUMNS))]


def drawn_place(row, column):
    from osgeo import gdal

    dataset = gdal.GetDriverByName("VRT").Create("", 288, 240, 0)
    dataset.SetGCPs([gdal.GCP(point.x, point.y, 0, point.col, point.row) for point in GCPS], "")
    return gdal.Transformer(dataset, None, []).TransformPoint(0, float(column), float(row))[1][:2]


def write_scene(path, seed=0):
    layout = fields.layout(seed, (10, 12))
    bands = {f"Sigma0_{name}": power for name, power in fields.powers(layout, seed).items()}
    return files.write_tiff(path, bands, transform=None, crs=CRS, gcps=GCPS), layout


def polygons(layout, place, count, seed=0):
    """Squares in the middle of `count` fields of each class."""
    rng, shapes, codes = np.random.default_rng(seed), [], []
    for code in range(4):
        for top, left in rng.permutation(np.argwhere(layout == code))[:count] * fields.FIELD + 6:
            steps = [(0, 0), (6, 0), (12, 0), (12, 12), (6, 12), (0, 12), (0, 0)]
            ring = [[*map(float, place(top + down, left + over))] for down, over in steps]
            shapes.append({"type": "Polygon", "coordinates": [ring]})
            codes.append(code + 1)
    return toy.features(shapes, codes)


def on_the_ground(path):
    """The values of a north-up raster where each pixel of the scene truly lies, as (bands, rows, columns)."""
    rows, columns = np.indices((240, 288)) + 0.5
    with rasterio.open(path) as raster:
        over, down = ~raster.transform * true_place(rows, columns)
        return raster.read()[:, down.astype(int).clip(0, raster.height - 1), over.astype(int).clip(0, raster.width - 1)]
