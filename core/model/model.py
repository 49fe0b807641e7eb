"""A trained model, and the probabilities that it gives to the cells of a scene."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..feedback import Feedback
from ..filters.diffusion import diffuse, halving_strides
from ..io.labels.classes import MapClass
from ..io.rasters.window import Window
from ..io.scene import Scene
from ..learn.blocks import in_grid_blocks
from ..learn.confidence import Familiarity, probabilities
from ..learn.drift import Sketch
from ..learn.predictor import Predictor
from .features import Features, FeatureTile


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

    def strides(self, smoothing: int | None) -> Sequence[int]:
        """The passes of a smoothing of this size in pixels. Their sum is how many cells away it looks."""
        if smoothing is None:
            return self.features.smoothing
        return halving_strides(max(smoothing // 2 // self.features.cell, int(smoothing > 1)))

    def cell_probabilities(
        self, scene: Scene, cells: Window, smoothing: int | None, feedback: Feedback
    ) -> tuple[np.ndarray, FeatureTile]:
        """Probabilities (classes, rows, columns), which are 0 for invalid cells, and the cells' features.

        With no size, the smoothing is the method's own, which stops at any edges that the features show.
        """

        def of_blocks(blocks: np.ndarray) -> np.ndarray:
            feedback.check()
            by_class = np.ascontiguousarray(self.predictor.score_blocks(blocks).swapaxes(0, 1))
            return probabilities(by_class, self.sharpness).swapaxes(0, 1)

        strides = self.strides(smoothing)
        outer = cells.grown(sum(strides))
        values, valid, _ = tile = self.features.read(scene, outer)
        chances = in_grid_blocks(of_blocks, values, outer.top, outer.left)
        if not valid.all():
            np.copyto(chances, 0, where=~valid)
        guide = self.features.guide(values) if smoothing is None else None
        chances, _ = diffuse(chances, valid, strides, None if guide is None else [1] * len(strides), guide)
        return chances, tile.trimmed(sum(strides), self.features.cell)

    def cell_familiarity(self, values: np.ndarray, cells: Window) -> np.ndarray:
        """For the features of a window, the chance that each cell is of any known class."""
        return in_grid_blocks(self.familiarity.of_blocks, self.features.signatures(values), cells.top, cells.left)[0]
