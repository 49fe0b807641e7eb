"""A simulated single-look scene of roads and fields, in place of the paper's scene of Bretigny."""

from __future__ import annotations

import numpy as np

from polsar_transfer.core.learn.quadratic import QuadraticLSSVM
from polsar_transfer.core.polsar.window_vectors import single_look_vectors

CLASSES = ("field", "road")
SIZE = 240
SOURCE_PIXELS, TARGET_PIXELS = 980, 20  # per class, so that n = 2,000
# Covariances of HH, sqrt(2) HV and VV: volume scattering, and a darker rough surface.
COVARIANCES = np.array([[[1, 0, 0.35], [0, 0.5, 0], [0.35, 0, 1]], [[0.3, 0, 0.3], [0, 0.05, 0], [0.3, 0, 0.5]]])


def simulate(rng: np.random.Generator, gain: float, slant: int) -> tuple[np.ndarray, np.ndarray]:
    """Complex channels (3, SIZE, SIZE) and the true classes."""
    rows, columns = np.indices((SIZE, SIZE))
    truth = (((rows + columns // slant + 40) % 90 < 9) | ((columns - rows // slant + 50) % 110 < 9)).astype(int)
    speckle = rng.standard_normal((SIZE, SIZE, 3, 2)) @ [1, 1j] * np.sqrt(gain / 2)
    return np.einsum("rcij,rcj->irc", np.linalg.cholesky(COVARIANCES)[truth], speckle), truth


def road_map() -> tuple[np.ndarray, np.ndarray, np.ndarray, dict]:
    """The target's channels, true classes and scores (2, SIZE, SIZE), and the model's diagnostics."""
    rng, samples = np.random.default_rng(0), []
    for gain, slant, count in (1, -3, SOURCE_PIXELS), (1.3, 5, TARGET_PIXELS):
        channels, truth = simulate(rng, gain, slant)
        halo = np.pad(channels, ((0, 0), (1, 1), (1, 1)))
        vectors = single_look_vectors(halo, halo.any(0), 3).reshape(54, -1)
        samples += [vectors[:, rng.choice(np.flatnonzero(truth == code), count, replace=False)].T for code in (0, 1)]
    rows = np.repeat(range(4), [len(part) for part in samples])
    model = QuadraticLSSVM().fit(np.vstack(samples), rows % 2, rows < 2)
    return channels, truth, model.predictor_.scores(vectors).reshape(2, SIZE, SIZE), model.diagnostics_
