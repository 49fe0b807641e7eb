"""The Python API: the plugin's own jobs, on paths, rasterio datasets and `__geo_interface__` polygons."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError
from .feedback import DEFAULT_FEEDBACK
from .io.atomic import PathLike, staged_outputs
from .io.labels.polygons import Polygons
from .io.products import open_scene
from .io.scene import Scene, array_scene
from .jobs import MapFiles, run_classification, run_training
from .mapping.classify import fitted_scene, map_in_memory
from .mapping.options import MapOptions
from .model.file import load_model, write_model
from .model.methods import Settings
from .model.model import Model
from .training.task import Inputs

__all__ = ["classify", "classify_array", "load_model", "save_model", "train"]

Hints = Mapping[str, Any]  # any of layout, channels and units


def train(
    target: Any,
    target_polygons: Any = None,
    source: Any = None,
    source_polygons: Any = None,
    *,
    target_field: str = "class",
    source_field: str = "class",
    target_hints: Hints | None = None,
    source_hints: Hints | None = None,
    report: PathLike | None = None,
    threads: int | None = None,
    **settings: Any,
) -> Model:
    """Learn a model for `target`. `settings` are `method`, `window`, `classes`, `labels` and `seed`.

    A scene is a path, an open rasterio dataset, or a dictionary of named bands. Polygons are in their scene's CRS,
    unless they have a `crs` and a `to_crs` method, as a GeoDataFrame does.
    """
    with ExitStack() as scenes:
        on_target = scenes.enter_context(_scene(target, target_hints, "TARGET_"))
        on_source = None if source is None else scenes.enter_context(_scene(source, source_hints, "SOURCE_"))
        inputs = Inputs(
            on_target,
            _polygons("target", target_polygons, target_field, on_target),
            on_source,
            _polygons("source", source_polygons, source_field, on_source or on_target),
        )
        return run_training(inputs, Settings(**settings), None, report, threads, DEFAULT_FEEDBACK).model


def classify(
    scene: Any,
    model: Model,
    output: PathLike,
    *,
    confidence: PathLike | None = None,
    scores: PathLike | None = None,
    mask: Any = None,
    hints: Hints | None = None,
    threads: int | None = None,
    **options: Any,
) -> float:
    """Write a class raster, and return the drift. `options` are `extent`, `smoothing` and `min_confidence`."""
    with _scene(scene, hints) as opened:
        chosen = MapOptions(mask=_polygons("mask", mask, None, opened), **options)
        return run_classification(
            model, opened, MapFiles(output, confidence, scores), chosen, threads, DEFAULT_FEEDBACK
        )


def classify_array(
    scene: Any,
    model: Model,
    *,
    mask: Any = None,
    hints: Hints | None = None,
    threads: int | None = None,
    **options: Any,
) -> np.ndarray:
    """The same map as an array of class codes. Pixels with no class have the highest value of its type."""
    with _scene(scene, hints) as opened:
        chosen = MapOptions(mask=_polygons("mask", mask, None, opened), **options)
        reduced, _ = fitted_scene(model, opened, threads, DEFAULT_FEEDBACK)
        return map_in_memory(model, reduced, chosen, threads, DEFAULT_FEEDBACK)


def save_model(model: Model, path: PathLike) -> None:
    with staged_outputs(path) as (staged,):
        write_model(model, staged)


def _scene(source: Any, hints: Hints | None, prefix: str = "") -> Scene:
    opener: Any = array_scene if isinstance(source, Mapping) else open_scene
    return opener(source, prefix=prefix, **(hints or {}))


def _polygons(role: str, source: Any, field: str | None, scene: Scene) -> Polygons | None:
    """From a feature collection, a feature, a bare geometry, or an iterable of those."""
    if source is None:
        return None
    name = f"the {role} polygons"
    if isinstance(source, (str, Path)):
        raise InputError(f"A path was given for {name}: read it first, with geopandas or fiona for instance.")
    if hasattr(source, "to_crs") and source.crs and scene.grid.crs:
        source = source.to_crs(scene.grid.crs)
    content = getattr(source, "__geo_interface__", source)
    items = content.get("features", [content]) if isinstance(content, Mapping) else content
    features = [getattr(item, "__geo_interface__", item) for item in items]
    properties = [feature.get("properties") or {} for feature in features]
    if field and features and not any(field in known for known in properties):
        raise InputError(f"There is no field '{field}' in {name}: set {role}_field to the one that holds the class.")
    return Polygons(
        name, [feature.get("geometry", feature) for feature in features], [known.get(field) for known in properties]
    )
