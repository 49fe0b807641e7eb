"""What a fitted estimator tells its user. The log, the report and Processing show it without knowing the method."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

LOW_TRUST = 0.3


@dataclass(frozen=True)
class Figure:
    """An output of the training algorithms that only some methods give."""

    name: str
    title: str
    is_text: bool = False


@dataclass(frozen=True)
class SourceLabels:
    """How strongly each source class counted for each class of the map."""

    source_classes: Sequence[str]
    values: np.ndarray  # (source classes, classes of the map)


@dataclass(frozen=True)
class Findings:
    """`trust_meaning` completes the sentence "Trust in the source: 40% (...)"."""

    trust_meaning: str
    sentences: Sequence[str] = ()  # for the log and the report
    details: Sequence[str] = ()  # for the log only
    figures: Mapping[str, float | str] = field(default_factory=dict)  # by the name of their `Figure`
    source_labels: SourceLabels | None = None
    warnings: Sequence[str] = ()
