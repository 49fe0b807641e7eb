"""Small scenes of four square fields, made and written with none of the plugin's code."""

import json
from types import SimpleNamespace

import numpy as np
import product_files as files
import rasterio
from rasterio.transform import Affine

SHAPE = 96, 112
NAMES = "water", "forest", "town", "crop"
# The powers of HH, HV and VV, and the correlation of HH with VV.
_CLASSES = np.array([(0.01, 0.001, 0.02, 0.9), (0.3, 0.2, 0.3, 0.3), (1.5, 0.1, 0.6, -0.6), (0.15, 0.03, 0.2, 0.6)])
TRUTH = (np.arange(SHAPE[0])[:, None] >= 48) * 2 + (np.arange(SHAPE[1]) >= 56)
AFFINE = Affine.from_gdal(*files.TRANSFORM)


def channels(seed, truth=TRUTH, gains=(1, 1, 1)):
    noise = np.random.default_rng(seed).standard_normal((*truth.shape, 3, 2)) @ [1, 1j] / 2**0.5
    rho = _CLASSES[truth, 3]
    noise[..., 2] = rho * noise[..., 0] + np.sqrt(1 - rho**2) * noise[..., 2]
    return (noise * np.sqrt(_CLASSES[truth, :3] / [1, 2, 1]) * gains).astype(np.complex64)


def c3(seed, truth=TRUTH, gains=(1, 1, 1)):
    return np.mean([files.covariance(channels([seed, look], truth, gains)) for look in range(4)], axis=0)


def box(top, left, bottom, right, affine=AFFINE):
    corners = [(left, top), (left, bottom), (right, bottom), (right, top), (left, top)]
    return {"type": "Polygon", "coordinates": [[list(affine * corner) for corner in corners]]}


def features(shapes, values):
    return [{"type": "Feature", "geometry": s, "properties": {"class": v}} for s, v in zip(shapes, values)]


def squares(names=NAMES, offsets=((20, 24),), side=6, affine=AFFINE):
    """Squares in each field whose name is not None."""
    places = [(n // 2 * 48 + down, n % 2 * 56 + over, name) for n, name in enumerate(names) for down, over in offsets]
    places = [place for place in places if place[2] is not None]
    return features([box(r, c, r + side, c + side, affine) for r, c, _ in places], [name for _, _, name in places])


def many(names=NAMES):
    return squares(names, [(down, over) for down in (4, 20, 36) for over in (4, 24, 42)], 8)


def whole_fields(names=NAMES):
    return features([box(r, c, r + 48, c + 56) for r in (0, 48) for c in (0, 56)], names)


def write_geojson(path, items):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": items}), encoding="utf-8")
    return str(path)


def write_pair(folder):
    inputs = {
        "SOURCE_RASTER": str(files.write_tiff(folder / "source.tif", files.t3_bands(c3(0)))),
        "TARGET_RASTER": str(
            files.write_tiff(folder / "target.tif", files.real_bands(c3(1, gains=(1.3, 1.5, 1.2)), "C"))
        ),
        "SOURCE_POLYGONS": write_geojson(folder / "source.geojson", many()),
        "TARGET_POLYGONS": write_geojson(folder / "target.geojson", squares()),
    }
    reference = write_geojson(folder / "reference.geojson", whole_fields())
    return SimpleNamespace(
        inputs=inputs, source=inputs["SOURCE_RASTER"], target=inputs["TARGET_RASTER"], reference=reference
    )


def read(path):
    with rasterio.open(path) as dataset:
        return dataset.read().squeeze()


def accuracy(codes, names=NAMES, truth=TRUTH):
    """For text classes, whose codes follow their alphabetical order."""
    return np.mean(codes == np.argsort(np.argsort(names))[truth] + 1)


# Fields of 96 pixels, so that two polygons of a class can lie far enough apart to be held out.
WIDE_TRUTH = TRUTH.repeat(2, 0).repeat(2, 1)


def far_apart(names=NAMES):
    return squares(names, ((3, 3), (40, 47)), 3, AFFINE * Affine.scale(2))
