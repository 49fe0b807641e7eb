"""The phase-averaged kernel on a real multilook scene, beside the Wishart classifier.

Each class is cut at its median row or column. One half is the source. The other gives one 5 x 5 target polygon,
and is the test away from that polygon. Scores are averaged over 5 x 5 pixels.
"""

from __future__ import annotations

import argparse
from collections import defaultdict

import numpy as np
from osgeo import gdal
from scipy import ndimage

from polsar_transfer.core.learn.quadratic import LABELS, PhaseAveragedKernel, QuadraticLSSVM
from polsar_transfer.core.polsar.window_vectors import is_power, multilook_vectors
from polsar_transfer.core.scene.opening import open_scene

WINDOW = 3
SOURCE_PIXELS = 1500  # per class
SMALLEST_CLASS = 1000


def split(truth: np.ndarray, variant: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The source's, the target's and the test's labels."""
    rng = np.random.default_rng(variant)
    position = np.indices(truth.shape)[variant % 2] * (-1) ** (variant // 2)
    source, target, test = np.zeros((3, *truth.shape), int)
    for code in np.flatnonzero(np.bincount(truth.ravel()) >= SMALLEST_CLASS)[1:]:
        offset = position - np.median(position[truth == code])
        source.flat[rng.permutation(np.flatnonzero((truth == code) & (offset < -7)))[:SOURCE_PIXELS]] = code
        test[(truth == code) & (offset > 7)] = code
        row, column = rng.choice(np.argwhere(ndimage.minimum_filter(test == code, 5, mode="constant")))
        target[row - 2 : row + 3, column - 2 : column + 3] = code
    return source, target, test * ~ndimage.maximum_filter(target > 0, 21)


def classify(model: QuadraticLSSVM, vectors: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    drawn = source + target > 0
    y, is_source = (source + target)[drawn], source[drawn] > 0
    model.fit(vectors[:, drawn].T, y, is_source, groups=2 * y + is_source)
    return model.predictor_.scores(vectors.reshape(len(vectors), -1)).reshape(-1, *drawn.shape)


def wishart_scores(planes: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """For the planes of T3."""
    t = np.zeros((3, 3, *drawn.shape), np.complex64)
    t[np.diag_indices(3)] = planes[:3] / 2
    t[np.triu_indices(3, 1)] = planes[3::2] + 1j * planes[4::2]
    t += t.swapaxes(0, 1).conj()
    centres = np.array([t[..., drawn == code].mean(-1) for code in np.unique(drawn)[1:]])
    distances = (
        np.einsum("kij,jihw->khw", np.linalg.inv(centres), t).real + np.linalg.slogdet(centres)[1][:, None, None]
    )
    return -ndimage.uniform_filter(distances, (1, WINDOW, WINDOW))


def balanced_accuracy(scores: np.ndarray, test: np.ndarray, smoothing: int = 5) -> float:
    codes = np.unique(test)[1:]
    found = codes[ndimage.uniform_filter(scores, (1, smoothing, smoothing)).argmax(0)]
    return 100 * float(np.mean([np.mean(found[test == code] == code) for code in codes]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", help="a quad-pol product")
    parser.add_argument("labels", help="a class raster on its grid, with 0 for unlabelled")
    options = parser.parse_args()
    gdal.UseExceptions()
    truth = gdal.Open(options.labels).ReadAsArray()
    with open_scene(options.scene) as scene:
        planes, mode = scene.read(scene.grid.window)[0], scene.mode
        vectors = multilook_vectors(*scene.read(scene.grid.window.grown(WINDOW // 2)), WINDOW, mode)

    powers = is_power(mode, WINDOW)
    models = {labels: QuadraticLSSVM(labels, PhaseAveragedKernel(powers), window=WINDOW) for labels in LABELS}
    models["optimised, no compression"] = QuadraticLSSVM(kernel=PhaseAveragedKernel(powers, compression=0))
    results = defaultdict(list)
    for variant in range(4):
        source, target, test = split(truth, variant)
        for name, model in models.items():
            scores = classify(model, vectors, source, target)
            results[name].append(balanced_accuracy(scores, test))
            if name == "optimised":
                results["optimised, not smoothed"].append(balanced_accuracy(scores, test, 1))
                results["optimised, as forecast"].append(100 - 100 * model.diagnostics_["forecast_error"])
        for name, drawn in ("Wishart, target centres", target), ("Wishart, source centres", source):
            results[name].append(balanced_accuracy(wishart_scores(planes, drawn), test))
    for name, values in results.items():
        print(f"{name:28}{np.mean(values):6.1f}")


if __name__ == "__main__":
    main()
