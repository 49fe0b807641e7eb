"""A trained model, and the probabilities that it gives to the cells of a scene."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .io.classes import MapClass
from .io.scene import Scene
from .io.window import Window
from .learn.confidence import Familiarity, probabilities
from .learn.drift import Sketch
from .learn.predictor import Predictor
from .methods import METHODS
from .methods.features import Features, FeatureTile
from .polsar.diffusion import diffuse, halving_strides


@dataclass(frozen=True)
class Model:
    method: str
    features: Features
    classes: list[MapClass]
    predictor: Predictor
    sharpness: float
    familiarity: Familiarity
    scene: Sketch  # of the target that it was trained for
    trust: float
    findings: dict[str, Any]  # the estimator's diagnostics

    def reach(self, smoothing: int | None) -> int:
        """How many cells away a smoothing of this size looks."""
        if smoothing is None:
            return METHODS[self.method].reach
        return max(smoothing // 2 // self.features.cell, int(smoothing > 1))

    def cell_probabilities(self, scene: Scene, cells: Window, smoothing: int | None) -> tuple[np.ndarray, FeatureTile]:
        """Probabilities (classes, rows, columns), which are 0 for invalid cells, and the cells' features.

        With no size, the smoothing is the method's own, which stops at any edges that the features show.
        """
        reach = self.reach(smoothing)
        tile = self.features.read(scene, cells.grown(reach))
        size, *shape = tile.values.shape
        chances = probabilities(self.predictor.scores(tile.values.reshape(size, -1)), self.sharpness).reshape(
            -1, *shape
        )
        if not tile.valid.all():
            np.copyto(chances, 0, where=~tile.valid)
        guide, strides = self.features.guide(tile.values) if smoothing is None else None, halving_strides(reach)
        chances, _ = diffuse(chances, tile.valid, strides, None if guide is None else [1] * len(strides), guide)
        return chances, tile.trimmed(reach, self.features.cell)

    def cell_familiarity(self, values: np.ndarray) -> np.ndarray:
        """For features (p, ...), the chance that each cell is of any known class."""
        signatures = self.features.signatures(values)
        return self.familiarity.of(signatures.reshape(len(signatures), -1)).reshape(values.shape[1:])
