"""What a model file holds: each kind of part, the class that it becomes, and the type of each of its fields.

This table is the format. A part stores every setting that its results depend on, so that a new default in the code
never changes a saved model. To store something new, add an entry or a field here. If older files lack that field,
give them its value in `migrations.py`.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Optional, Union, get_args, get_origin

import numpy as np

from ..features.base import Features
from ..features.edge_aware import EdgeAwareSignatures
from ..features.window_means import WindowMeans
from ..features.window_vectors import WindowSpectra, WindowVectors
from ..io.labels.classes import MapClass
from ..learn.brightness import BrightnessOrder, KeptInOrder
from ..learn.drift import Sketch
from ..learn.fredholm.operator import AnchorAverage, Operator
from ..learn.lssvm.estimator import LandmarkScores
from ..learn.novelty import Novelty
from ..learn.predictor import Linear, Predictor, Whitened
from ..learn.quadratic import FoldedPredictor, LinearPredictor
from ..learn.samples import Samples
from ..learn.student_t import StudentClasses
from ..lines.detail import Detail
from ..polsar.modes import Mode
from .extras import ExtraEvidence
from .model import Model

Array = np.ndarray
Strides = tuple[int, ...]


class Part(NamedTuple):
    kind: type
    fields: dict[str, Any]


def _part(kind: type, **fields: Any) -> Part:
    """A field's type is a plain one, `Array`, a part's class, or a `list`, `tuple`, `Union` or `Optional` of those."""
    return Part(kind, fields)


_FEATURES: dict[str, Any] = {"mode": Mode, "window": int, "smoothing": Strides}
_QUADRATIC: dict[str, Any] = {"scale": float, "limit": float, "compression": float, "mixing": Array, "offsets": Array}

PARTS = {
    "model": _part(
        Model,
        method=str,
        features=Features,
        classes=list[MapClass],
        predictor=Predictor,
        inverse_temperature=float,
        novelty=Novelty,
        scene=Sketch,
        trust=float,
        findings=dict,
        extras=Optional[ExtraEvidence],
        examples=Optional[Samples],
        ceiling=float,
    ),
    "mode": _part(
        Mode,
        channels=tuple[str, ...],
        coherent=bool,
        members=int,
        days=tuple[int, ...],
        angle=Optional[float],
        hours=tuple[float, ...],
        latitude=Optional[float],
    ),
    "class": _part(MapClass, key=Union[int, str], code=int, name=str, colour=str),
    # Features
    "edge_aware_signatures": _part(
        EdgeAwareSignatures,
        **_FEATURES,
        noise=Array,
        contrast=float,
        strides=Strides,
        tolerances=tuple[float, ...],
        smoothing_tolerance=float,
        detail=Optional[Detail],
    ),
    "detail": _part(
        Detail,
        step=int,
        copy_tolerance=float,
        mixture_tolerance=float,
        edge_noise=float,
        line_contrast=float,
        line_significance=float,
        line_length=float,
        line_width=float,
        line_pixels=int,
        terrace_step=float,
        terrace_pixels=int,
        line_confidence=float,
        node_contrast=float,
        line_noise=float,
        texture=float,
        blur=float,
    ),
    "window_means": _part(WindowMeans, **_FEATURES),
    "window_spectra": _part(WindowSpectra, **_FEATURES),
    "window_vectors": _part(WindowVectors, **_FEATURES, single_look=bool),
    # What training learns
    "novelty": _part(
        Novelty, distributions=StudentClasses, half_distance=float, projection=Optional[Linear], power=float
    ),
    "extra_evidence": _part(ExtraEvidence, names=list[str], knots=Array, weights=Array),
    "samples": _part(Samples, x=Array, y=Array, groups=Array, weights=Array),
    "sketch": _part(Sketch, white=Array, centres=Array, reach=float),
    "whitened": _part(Whitened, centre=Array, white=Array, inner=Predictor),
    "kept_in_order": _part(KeptInOrder, inner=Predictor, order=BrightnessOrder),
    "brightness_order": _part(BrightnessOrder, weights=Array, limits=Array, slopes=Array),
    "linear": _part(Linear, coefficients=Array, intercepts=Array),
    "student_classes": _part(StudentClasses, means=Array, whiteners=Array, tail=float),
    "landmark_scores": _part(
        LandmarkScores,
        landmarks=Array,
        scale=float,
        coefficients=Array,
        intercepts=Array,
        distributions=Optional[StudentClasses],
        density_weight=float,
    ),
    "anchor_average": _part(AnchorAverage, operator=Operator, values=Array),
    "operator": _part(Operator, anchors=Array, masses=Array, width=float),
    "folded_quadratic": _part(FoldedPredictor, **_QUADRATIC, forms=Array),
    "folded_phase_averaged": _part(LinearPredictor, **_QUADRATIC, weights=Array),
}
_NAMES = {part.kind: name for name, part in PARTS.items()}


def to_json(value: Any) -> Any:
    """The stored form of a part, an array or a numpy number. This is the `default` of `json.dumps`."""
    if isinstance(value, np.ndarray):
        return {"type": "array", "dtype": value.dtype.name, "values": value.tolist()}
    if isinstance(value, np.generic):
        return value.item()
    name = _NAMES[type(value)]
    return {"type": name, **{field: getattr(value, field) for field in PARTS[name].fields}}


def from_json(stored: Any, expected: Any) -> Any:
    """The value that `stored` stands for. It raises a ValueError, LookupError or TypeError if that has another type."""
    container, item_types = get_origin(expected), get_args(expected)
    if container is Union:
        return stored if type(stored) in item_types else from_json(stored, item_types[0])
    if container:
        return container(from_json(item, item_types[0]) for item in from_json(stored, list))
    if expected is Array:
        value = np.array(stored["values"], stored["dtype"])
        fits = bool(np.isfinite(value).all())
    elif expected is float:
        value, fits = stored, math.isfinite(stored)
    elif expected in (int, str, bool, list, dict):
        value, fits = stored, isinstance(stored, expected)
    else:
        kind, fields = PARTS[stored["type"]]
        value = kind(**{name: from_json(stored[name], field_type) for name, field_type in fields.items()})
        fits = isinstance(value, expected)
    if not fits:
        raise ValueError(f"not a valid {expected.__name__}")
    return value
