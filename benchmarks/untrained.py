"""How well the confidence tells ground that was never trained from the rest, on Flevoland."""

from __future__ import annotations

import numpy as np
from scipy import ndimage, stats

from polsar_transfer.core.scene.scene import Scene
from polsar_transfer.core.training.task import Inputs

from .common import arguments, fit, on_reference, print_header, print_row, real_scene, scene_of, traced

WATER, FOREST, BUILDINGS = 1, 2, 15
DRAWS = 4  # for each seed


def drawn(scene: Scene, labels: np.ndarray, count: int, left_out: list[int], rng: np.random.Generator) -> Inputs:
    """`count` squares of 5 x 5 pixels well inside each class that is not left out."""
    pure, centres = ndimage.minimum_filter(labels, 9) == ndimage.maximum_filter(labels, 9), np.zeros_like(labels)
    for code in np.setdiff1d(labels, [0, *left_out]):
        centres.flat[rng.choice(np.flatnonzero(pure & (labels == code)), count)] = code
    return Inputs(scene, traced(ndimage.maximum_filter(centres, 5), scene.grid))


def area_under_roc(confidence: np.ndarray, is_trained: np.ndarray) -> float:
    trained, untrained = confidence[is_trained], confidence[~is_trained]
    return float(stats.mannwhitneyu(trained, untrained).statistic / len(trained) / len(untrained))


def main() -> None:
    options = arguments(__doc__).parse_args()
    planes, labels = real_scene(options.folder, "flevoland")
    scene, labels = scene_of(planes), labels * (labels != BUILDINGS)
    truth = labels[labels > 0]
    print("Three classes at random are left out. In the last column only crops are trained.")
    print_header("Polygons", "Area under the ROC curve", "Confidence: trained", "Left out", "Forest")
    for count in (1, 3, 20):
        rows, forest = [], []
        for rng in map(np.random.default_rng, options.seeds):
            for _ in range(DRAWS):
                left_out = rng.choice(np.unique(truth), 3, replace=False).tolist()
                sure = on_reference(fit(drawn(scene, labels, count, left_out, rng)), scene, labels).confidence
                known = ~np.isin(truth, left_out)
                rows.append((area_under_roc(sure, known), sure[known].mean(), sure[~known].mean()))
            crops = fit(drawn(scene, labels, count, [FOREST, WATER], rng))
            forest.append(on_reference(crops, scene, labels == FOREST).confidence.mean())
        print_row(count, *(f"{value:.3f}" for value in (*np.mean(rows, axis=0), np.mean(forest))))


if __name__ == "__main__":
    main()
