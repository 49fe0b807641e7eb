"""Read a vector file outside QGIS."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...errors import InputError
from ..atomic import PathLike
from ..backends import backend


class VectorFile(NamedTuple):
    features: list[dict[str, Any]]  # GeoJSON
    crs: str
    path: str


def read_vector(source: PathLike) -> VectorFile:
    """A file of several layers needs one named, as QGIS does it: "fields.gpkg|layername=2024"."""
    path, _, layer = os.fspath(source).partition("|layername=")
    names = backend("vector").layer_names(path)
    if layer and layer not in names:
        raise InputError(f"{path} has no layer '{layer}' with features: choose one of {', '.join(names)}.")
    features, crs = backend("vector").read_features(path, layer or only_layer(path, names))
    return VectorFile(features, crs, path)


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
