"""A model as one JSON file. It holds data only, and only the types listed here can come out of it."""

from __future__ import annotations

import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..io.atomic import PathLike
from ..io.labels.classes import MapClass
from ..io.rasters.window import Window
from ..learn.confidence import Familiarity
from ..learn.drift import Sketch
from ..learn.fredholm.operator import AnchorAverage, Operator
from ..learn.lssvm.estimator import LandmarkScores
from ..learn.predictor import Linear, Whitened
from ..learn.quadratic import FoldedPredictor, LinearPredictor
from ..learn.students import StudentClasses
from ..polsar.modes import Mode
from .features import EdgeAwareSignatures, WindowMeans, WindowVectors
from .methods import Settings
from .model import Model

FORMAT = "polsar-transfer-model"
VERSION = 1
_LARGEST_FILE = 500_000_000

# These names and the types' field names are the format: changing one needs a new version and a migration.
_TYPES: dict[str, type] = {
    "model": Model,
    "mode": Mode,
    "class": MapClass,
    "familiarity": Familiarity,
    "sketch": Sketch,
    "edge_aware_signatures": EdgeAwareSignatures,
    "window_means": WindowMeans,
    "window_vectors": WindowVectors,
    "whitened": Whitened,
    "linear": Linear,
    "student_classes": StudentClasses,
    "landmark_scores": LandmarkScores,
    "anchor_average": AnchorAverage,
    "operator": Operator,
    "folded_quadratic": FoldedPredictor,
    "folded_phase_averaged": LinearPredictor,
}
_NAMES = {kind: name for name, kind in _TYPES.items()}


def write_model(model: Model, path: Path) -> None:
    document = {"format": FORMAT, "version": VERSION, "model": model}
    path.write_text(json.dumps(document, default=_encoded, allow_nan=False), encoding="utf-8")


def load_model(path: PathLike) -> Model:
    file = Path(path)
    try:
        with file.open("rb") as stream:
            document = json.loads(stream.read(_LARGEST_FILE))
        if document["format"] != FORMAT:
            raise ValueError("another format")
        newer = document["version"] > VERSION
        model = None if newer else _checked(_decoded(document["model"]))
    except OSError as error:
        raise InputError(f"Cannot read the model {file} ({error.strerror}): check its path.") from error
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{file.name} is damaged or is not a PolSAR Transfer model: train again.") from error
    if model is None:
        raise InputError(
            f"{file.name} has model format {document['version']}, and this plugin reads up to {VERSION}: update it."
        )
    return model


def _encoded(value: Any) -> Any:
    if is_dataclass(value):
        return {"type": _NAMES[type(value)], **{field.name: getattr(value, field.name) for field in fields(value)}}
    if isinstance(value, np.ndarray):
        return {"type": "array", "dtype": value.dtype.name, "values": value.tolist()}
    return value.item()


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    if not (isinstance(value, dict) and "type" in value):
        return value
    if value["type"] == "array":
        array = np.array(value["values"], value["dtype"])
        if not np.isfinite(array).all():
            raise ValueError("not a number")
        return array
    return _TYPES[value["type"]](**{name: _decoded(item) for name, item in value.items() if name != "type"})


def _checked(model: Model) -> Model:
    """Score one made-up cell, which fails unless all the parts fit together."""
    Settings(model.method, model.features.window)
    cell = np.ones((model.features.size, 1), np.float32)
    scores = (
        model.predictor.scores(cell) * model.sharpness * model.cell_familiarity(cell[..., None], Window(0, 0, 1, 1))
    )
    model.features.guide(cell[..., None])
    model.scene.drift(np.ones((1, model.features.mode.planes)))
    codes = {entry.code for entry in model.classes if isinstance(entry.code, int) and int(entry.colour[1:], 16) >= 0}
    if not (np.isfinite(scores).all() and len(scores) == len(codes) == len(model.classes)):
        raise ValueError("its parts do not fit")
    return model
