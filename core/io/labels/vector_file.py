"""Read a vector file outside QGIS, with osgeo where it is installed and else with pyogrio."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

from ...errors import InputError
from ..atomic import PathLike
from ..rasters.gdal_access import gdal_calls, has_osgeo, required

_CURE = "check that it is a complete vector file"


class VectorFile(NamedTuple):
    features: list[dict[str, Any]]  # GeoJSON
    crs: str
    path: str


def read_vector(source: PathLike) -> VectorFile:
    """A file of several layers needs one named, as QGIS does it: "fields.gpkg|layername=2024"."""
    path, _, layer = os.fspath(source).partition("|layername=")
    if not (has_osgeo() or find_spec("pyogrio")):
        raise InputError(f"Reading {path} needs pyogrio: install the package with its rasterio extra.")
    return VectorFile(*(_with_osgeo if has_osgeo() else _with_pyogrio)(path, layer), path)


def read_table(path: PathLike) -> list[dict[str, Any]]:
    return [feature["properties"] for feature in read_vector(path).features]


def only_layer(path: str, names: Sequence[str]) -> str:
    """The name of a file's one layer of features. To take the first of several would be a guess."""
    if len(names) > 1:
        raise InputError(
            f"{path} has several layers ({', '.join(names)}): load the one that you want and choose it, or name it "
            f"as in '{path}|layername={names[0]}'."
        )
    return names[0] if names else ""


def _with_osgeo(path: str, name: str) -> tuple[list[dict[str, Any]], str]:
    from osgeo import ogr

    with gdal_calls(f"Cannot read {path}", _CURE) as gdal:
        dataset = required(gdal.OpenEx(path, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR))
        layers = [dataset.GetLayer(number) for number in range(dataset.GetLayerCount())]
        drawn = [layer.GetName() for layer in layers if layer.GetGeomType() != ogr.wkbNone and layer.GetFeatureCount()]
        name = name or only_layer(path, drawn)
        layer = dataset.GetLayerByName(name) if name else required(dataset.GetLayer(0))
        if layer is None:
            raise InputError(f"{path} has no layer '{name}': choose one of {', '.join(drawn)}.")
        features = []
        for feature in layer:
            geometry = feature.GetGeometryRef()
            shape = None if geometry is None else json.loads(geometry.GetLinearGeometry().ExportToJson() or "null")
            features.append({"id": feature.GetFID(), "geometry": shape, "properties": feature.items()})
        crs = layer.GetSpatialRef()
        return features, crs.ExportToWkt(["FORMAT=WKT2"]) if crs else ""


def _with_pyogrio(path: str, name: str) -> tuple[list[dict[str, Any]], str]:
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        spatial = [layer for layer, kind in pyogrio.list_layers(path) if kind]
        drawn = [layer for layer in spatial if pyogrio.read_info(path, layer, force_feature_count=True)["features"]]
        layer = name or only_layer(path, drawn) or 0
        about, ids, shapes, columns = pyogrio.raw.read(path, layer, force_2d=True, return_fids=True)
        geometries = [None] * len(ids)
        if shapes is not None and len(ids):
            # pyogrio gives geometries in binary, which it can itself write out as GeoJSON.
            text = io.BytesIO()
            pyogrio.raw.write(text, shapes, [], [], driver="GeoJSON", geometry_type="Unknown", crs="EPSG:4326")
            geometries = [feature["geometry"] for feature in json.loads(text.getvalue())["features"]]
    except (DataSourceError, DataLayerError) as error:
        raise InputError(f"Cannot read {path} ({str(error).rstrip('.')}): {_CURE}.") from error
    rows = zip(ids.tolist(), geometries, *(column.tolist() for column in columns))
    features = [
        {"id": id_, "geometry": shape, "properties": dict(zip(about["fields"], row))} for id_, shape, *row in rows
    ]
    return features, about["crs"] or ""
