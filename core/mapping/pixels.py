"""The probabilities of a window's pixels: score the nodes, then settle the edges and lines between them."""

from __future__ import annotations

from functools import reduce
from math import lcm
from typing import Callable, Optional

import numpy as np

from ..feedback import Feedback
from ..filters.interpolation import Interpolation, best_of
from ..io.rasters.window import Window
from ..io.scene import Scene
from ..model import lines
from ..model.features import EdgeAwareSignatures
from ..model.model import Model
from . import edges

# For the rows (R,) and columns (C,) in the scene of a grid of pixels: positive factors (classes, R, C) on the
# probabilities there, or None if it knows nothing of them.
Prior = Callable[[np.ndarray, np.ndarray], Optional[np.ndarray]]


def period_and_reach(model: Model, smoothing: int | None) -> tuple[int, int]:
    """In pixels: a part of a scene needs to begin on a multiple of the first, and to have a margin of the second."""
    features = model.features
    period = lcm(features.cell * features.step, lines.BLOCK)
    nodes = sum(model.strides(smoothing, features.step)) + edges.REACH + 2
    reach = nodes * features.step * features.cell + max(features.halo * features.cell, lines.REACH)
    return period, -(-reach // period) * period


def _weighed(chances: np.ndarray, factors: np.ndarray) -> np.ndarray:
    product = (chances + np.float32(1e-20)) * factors
    return (product / reduce(np.add, product)).astype(np.float32)


class PixelProbabilities:
    """They do not depend on how the scene is cut into windows."""

    def __init__(
        self, model: Model, scene: Scene, window: Window, smoothing: int | None, prior: Prior | None, feedback: Feedback
    ) -> None:
        features, step = model.features, model.features.step
        spacing, first = features.cell * step, features.cell // 2
        # A user who asks for smoothing wants the small things gone.
        detail = features.detail if isinstance(features, EdgeAwareSignatures) and (smoothing or 0) <= 1 else None
        nodes = window.in_cells(spacing).grown(1 + (edges.REACH if detail else 0))
        outer = nodes.grown(sum(model.strides(smoothing, step)))
        wanted = lines.needed_for(nodes.scaled(spacing)) if detail else window
        values, valid, pixels = features.read_nodes(scene, outer, wanted)

        chances = model.probabilities(values, outer, feedback)
        centres = (np.arange(*ends) * spacing + first for ends in (outer[::2], outer[1::2]))
        if prior and (factors := prior(*centres)) is not None:
            chances = _weighed(chances, factors)
        chances = np.ascontiguousarray(model.smoothed(chances, values, valid, smoothing, step))
        values, valid = (array[(..., *nodes.within(outer))] for array in (values, valid))

        corner = nodes.top * spacing + first, nodes.left * spacing + first
        self._lines, evidence = None, None
        if detail:
            assert isinstance(features, EdgeAwareSignatures)
            found = lines.find_lines(detail, features.mode, pixels)
            self._lines, self._line_chances = found.inside(window), model.probabilities(found.values, None, feedback)
            all_values = np.hstack([values.reshape(len(values), -1), found.values])
            all_chances = np.hstack([chances.reshape(len(chances), -1), self._line_chances])
            near = found.inside(nodes.scaled(spacing))
            chosen = edges.stand_ins(features, detail, all_values, best_of(all_chances)[0], valid, near)
            values, chances = all_values.take(chosen, axis=1), all_chances.take(chosen, axis=1)
            evidence = edges.pixel_evidence(features, detail, values.reshape(len(values), -1), pixels, corner)
        if model.extras:  # after the smoothing, since they may change the class where the radar shows no edge
            factors = model.extras.weighed(np.ones_like(chances), scene, nodes, spacing)
            chances = _weighed(chances, factors) * valid
            if self._lines:
                rows, columns = self._lines.centres // spacing - np.array(nodes[:2])[:, None]
                self._line_chances = _weighed(
                    self._line_chances,
                    factors[:, rows.clip(0, valid.shape[0] - 1), columns.clip(0, valid.shape[1] - 1)],
                )
        self._interpolation = Interpolation(chances, valid, spacing, features.cell % 2 == 0, evidence)
        self._model, self._nodes, self._values, self._chances = model, nodes, values, chances
        self._shape = (valid.shape[0] - 1) * spacing, (valid.shape[1] - 1) * spacing
        self._crop = window.within(Window(*corner, *corner))
        self.valid = pixels.valid[window.within(wanted)]

    def winners(self, highest: np.ndarray | None = None) -> np.ndarray:
        """The number of each pixel's likeliest class."""
        numbers = self._interpolation.winners(highest)
        return self._with_lines(numbers, best_of(self._line_chances)[0] if self._lines else None)

    def with_confidence(self, with_scores: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The winners, their probabilities and perhaps those of all classes. Invalid pixels are NaN in the last two."""
        model, found, highest = self._model, self._lines, np.empty(self._shape, np.float32)
        numbers = self.winners(highest)
        familiar = self._interpolation.of(model.cell_familiarity(self._values, self._nodes))
        familiar = self._with_lines(familiar, model.cell_familiarity(found.values, None) if found else None)
        familiar[~self.valid] = np.nan
        confidence = np.minimum(self._with_lines(highest, self._line_chances.max(0) if found else None) * familiar, 1)
        if not with_scores:
            return numbers, confidence, None
        scores = np.empty((len(self._chances), *familiar.shape), np.float32)
        for number, plane in enumerate(self._chances):
            plane = self._with_lines(self._interpolation.of(plane), self._line_chances[number] if found else None)
            np.multiply(plane, familiar, out=scores[number])
        return numbers, confidence, scores

    def _with_lines(self, interpolated: np.ndarray, of_pieces: np.ndarray | None) -> np.ndarray:
        result = interpolated[self._crop]
        if self._lines and of_pieces is not None:
            result[self._lines.rows, self._lines.columns] = of_pieces[self._lines.pieces]
        return result
