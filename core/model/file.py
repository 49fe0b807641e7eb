"""Save and open a model. It is one JSON file that holds data only, laid out as `schema.py` declares."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..io.atomic import PathLike
from ..io.labels.classes import MAX_CLASSES
from ..io.rasters.window import Window
from .methods import Settings
from .migrations import VERSION, migrated
from .model import Model
from .schema import from_json, to_json

FORMAT = "polsar-transfer-model"
_LARGEST_FILE = 500_000_000
_LONGEST_REACH = 255  # cells, of all the averaging; the margin that each tile reads grows with it


def write_model(model: Model, path: Path) -> None:
    document = {"format": FORMAT, "version": VERSION, "model": model}
    path.write_text(json.dumps(document, default=to_json, allow_nan=False), encoding="utf-8")


def load_model(path: PathLike) -> Model:
    file = Path(path)
    try:
        with file.open("rb") as stream:
            document = json.loads(stream.read(_LARGEST_FILE))
        if document["format"] != FORMAT:
            raise ValueError("another format")
        newer = document["version"] > VERSION
        model = None if newer else _checked(from_json(migrated(document["model"], document["version"]), Model))
    except OSError as error:
        raise InputError(f"Cannot read the model {file} ({error.strerror}): check its path.") from error
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{file.name} is damaged or is not a PolSAR Transfer model: train again.") from error
    if model is None:
        raise InputError(
            f"{file.name} has model format {document['version']}, and this plugin reads up to {VERSION}: update it."
        )
    return model


def _checked(model: Model) -> Model:
    """Score one made-up cell, which fails unless all the parts fit together."""
    Settings(model.method, model.features.window)
    cell = np.ones((model.features.size, 1), np.float32)
    scores = (
        model.predictor.scores(cell) * model.inverse_temperature * model.typicality(cell[..., None], Window(0, 0, 1, 1))
    )
    model.features.guide(cell[..., None])
    model.scene.drift(np.ones((1, model.features.mode.planes)))
    codes = {entry.code for entry in model.classes if isinstance(entry.code, int) and int(entry.colour[1:], 16) >= 0}
    if not (np.isfinite(scores).all() and len(scores) == len(codes) == len(model.classes)):
        raise ValueError("its parts do not fit")
    _check_unscored_parts(model, len(model.features.signatures(cell)))
    return model


def _check_unscored_parts(model: Model, signature_size: int) -> None:
    features, examples, extras, mode = model.features, model.examples, model.extras, model.features.mode
    strides = getattr(features, "strides", ())
    fits = [
        sum(features.smoothing) + sum(strides) <= _LONGEST_REACH,
        len(strides) == len(getattr(features, "tolerances", ())),
        {len(mode.days), len(mode.hours)} <= {0, mode.members},
    ]
    if examples is not None:
        count = len(examples)
        fits += [
            examples.x.shape == (count, signature_size),
            examples.y.shape == examples.groups.shape == examples.weights.shape == (count,),
            np.array_equal(np.flatnonzero(np.bincount(examples.y.clip(max=MAX_CLASSES))), range(len(model.classes))),
            bool((examples.weights > 0).all()),
        ]
    if extras:
        fits += [
            extras.knots.shape[:-1] == (len(extras.names),),
            extras.weights.shape == (len(model.classes), extras.knots.size),
        ]
    if not all(fits):
        raise ValueError("its parts do not fit")
