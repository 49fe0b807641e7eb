"""Labelled polygons, and the pixels that they claim on a grid."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...errors import InputError
from ...feedback import Feedback
from ...wording import counted
from ..rasters.grid import Grid
from .classes import MAX_CLASSES, ClassStyle, Key, class_key, sorted_keys
from .runs import PixelRuns, rasterise

_GDAL_PIXELS = 0, 1, 0, 0, 0, 1  # where GDAL's Polygonize puts a raster that has no map grid


@dataclass(frozen=True)
class Polygons:
    """GeoJSON geometries in the raster's CRS, each with its class value. `name` is how messages refer to them."""

    name: str
    geometries: Sequence[Mapping[str, Any] | None]
    values: Sequence[Any] = ()
    styles: Mapping[Key, ClassStyle] = field(default_factory=dict)
    file: str = ""


@dataclass(frozen=True)
class Labels:
    """Sorted runs of pixels without overlaps. Polygon i has the class `keys[classes[i]]`."""

    runs: PixelRuns
    classes: np.ndarray
    keys: list[Key]
    styles: dict[Key, ClassStyle]


def covered_pixels(polygons: Polygons, grid: Grid, raster: str) -> PixelRuns:
    """The pixels under any of the polygons, whatever their class."""
    runs, features = _rasterise(polygons, polygons.geometries, grid, raster)
    return runs.disjoint(np.zeros(len(features)))[0]


def labelled_pixels(polygons: Polygons, grid: Grid, raster: str, feedback: Feedback) -> Labels:
    """Leave out, and count in the log, features with no class or off the raster, and pixels that classes dispute."""
    name, keys = polygons.name, [class_key(value) for value in polygons.values]
    styles = _styles(polygons, keys)
    known = sorted_keys(styles)
    if keys and not known:
        raise InputError(f"None of {name} has a class: fill in the class field, or choose another field.")
    if len(known) > MAX_CLASSES:
        raise InputError(
            f"The class field of {name} has {len(known)} different values, and at most {MAX_CLASSES} classes are "
            "supported: choose the field that holds the class, not an id."
        )
    geometries = [None if key is None else geometry for key, geometry in zip(keys, polygons.geometries)]
    runs, features = _rasterise(polygons, geometries, grid, raster)
    numbers = {key: number for number, key in enumerate(known)}
    classes = np.array([numbers[key] for key in map(keys.__getitem__, features) if key is not None])
    unclassed = keys.count(None)
    outside = len(keys) - unclassed - len(np.unique(features[runs.owners]))
    runs, disputed = runs.disjoint(classes)
    for number, noun, reason in (
        (unclassed, "feature", "with no class"),
        (outside, "feature", f"not on {raster}"),
        (disputed, "pixel", "claimed by two classes"),
    ):
        if number:
            feedback.warn(f"Left out of {name}: {counted(number, noun)} {reason}.")
    if not len(runs):
        raise InputError(f"Every pixel of {name} is claimed by two classes: remove the overlaps.")

    # Polygons are numbered by position, so that the order of the features changes nothing.
    owners, first_runs, inverse = np.unique(runs.owners, return_index=True, return_inverse=True)
    order = np.argsort(first_runs)
    present, classes = np.unique(classes[owners[order]], return_inverse=True)
    kept = [known[number] for number in present]
    if lost := [styles[key].name for key in known if key not in kept]:
        feedback.warn(f"These classes of {name} have no pixel on {raster}: {', '.join(lost)}.")
    runs = PixelRuns(runs.width, runs.starts, runs.stops, np.argsort(order)[inverse])
    return Labels(runs, classes, kept, {key: styles[key] for key in kept})


def _rasterise(polygons: Polygons, geometries: Sequence[Any], grid: Grid, raster: str) -> tuple[PixelRuns, np.ndarray]:
    if not geometries:
        raise InputError(f"There are no features in {polygons.name}: draw some, or check the selection and filter.")
    runs, features = rasterise(geometries, grid)
    if not len(runs):
        cure = "check the choice of layers and their CRSs"
        if not grid.is_georeferenced and len(rasterise(geometries, replace(grid, transform=_GDAL_PIXELS))[0]):
            cure = "it has no map grid and QGIS draws it below y = 0, so mirror them (Affine transform, y scale -1)"
        raise InputError(f"None of {polygons.name} lies on {raster}: {cure}.")
    return runs, features


def _styles(polygons: Polygons, keys: list[Key | None]) -> dict[Key, ClassStyle]:
    """Each class is named as in the layer's legend, or else as first spelt."""
    styles: dict[Key, ClassStyle] = {}
    for key, value in zip(keys, polygons.values):
        if key is not None and key not in styles:
            name, colour = polygons.styles.get(key, ClassStyle())
            styles[key] = ClassStyle(name or " ".join(str(key if isinstance(key, int) else value).split()), colour)
    return styles
