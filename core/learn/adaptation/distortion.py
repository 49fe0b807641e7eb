"""The one distortion, common to all classes, that carries the source onto the target.

`generators` (k, p, p + 1) list the distortions that can occur, each at a typical size: amounts z (k,) move a sample
x by sum_k z_k generators[k] [x, 1].
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..estimator import Samples
from ..students import StudentClasses, robust_weights, shrunk

_PASSES = 12
_SIZES = 1, 30  # a calibration error, or scenes in different units
_SAMPLES = 1000
_FEW = 50  # a class with many more unlabelled samples than this counts as one observation
_DOUBT = 2  # log odds against any fit but the one that grows from no distortion


def plain_shifts(x: np.ndarray) -> np.ndarray:
    """Generators for features of which nothing is known: each may shift by part of its spread."""
    size = x.shape[1]
    generators = np.zeros((size, size, size + 1))
    generators[..., -1] = np.diag(x.std(0) / 3)
    return generators


def directions(generators: np.ndarray, x: np.ndarray) -> np.ndarray:
    """How each amount moves each of the rows x, as (n, p, k)."""
    return np.einsum("kij,nj->nik", generators[..., :-1], x) + generators[..., -1].T


def distorted(samples: Samples, generators: np.ndarray, amounts: np.ndarray) -> Samples:
    change = np.tensordot(amounts, generators, 1)
    return replace(samples, x=samples.x + samples.x @ change[:, :-1].T + change[:, -1])


def likeliest_amounts(
    slopes: np.ndarray, residuals: np.ndarray, weights: np.ndarray, size: float
) -> tuple[np.ndarray, float]:
    """Bayesian regression of residuals (n,) on slopes (n, k), with the log evidence that its freedom costs."""
    scaled = slopes.T * (size * weights)
    precision = size * scaled @ slopes + np.eye(len(scaled))
    standard = np.linalg.solve(precision, scaled @ residuals)
    return size * standard, (standard @ standard + np.linalg.slogdet(precision)[1]) / 2


def amounts_without_labels(source: Samples, unlabelled: np.ndarray, generators: np.ndarray) -> np.ndarray:
    """Fit the unlabelled samples with a mixture of the distorted source classes.

    The class shares are free and each class present counts once, so a flood is not mistaken for a distortion.
    """
    x, size = unlabelled[:_SAMPLES], unlabelled.shape[1]
    centred = source.x - source.means()[np.searchsorted(source.classes, source.y)]
    classes = StudentClasses.fit(
        source, np.ones(len(source)), 0.3 * shrunk(centred.T @ centred / len(source), 0.1), 0.8
    )
    moves = directions(generators, classes.means)
    slopes = (classes.whiteners @ moves).reshape(-1, len(generators))

    def regress(centres: np.ndarray, weights: np.ndarray, scale: float) -> tuple[np.ndarray, float]:
        residuals = classes.whiteners @ (centres - classes.means)[..., None]
        return likeliest_amounts(slopes, residuals.ravel(), np.repeat(weights, size), scale)

    def fit(amounts: np.ndarray, scale: float) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
        shares = np.ones((len(moves), 1))
        for _ in range(_PASSES if scale else 4):
            distances = replace(classes, means=classes.means + moves @ amounts).distances(x)
            joint = classes.log_densities(distances) + np.log(shares / shares.sum())
            odds = np.exp(joint - joint.max(0))
            memberships = odds / odds.sum(0)
            shares = memberships.sum(1, keepdims=True) + 1
            counted = memberships / (shares + _FEW)
            pull = counted * robust_weights(distances, size) + 1e-300
            amounts, cost = regress(pull @ x / pull.sum(1, keepdims=True), pull.sum(1), scale)
        return amounts, cost, joint.max(0) + np.log(odds.sum(0)), counted.sum(0)

    none = np.zeros(len(generators))
    _, _, plain_fit, plain_counts = fit(none, 0)
    aligned = classes.means + x.mean(0) - classes.means.mean(0)
    starts = [(none, 1), *((regress(aligned, np.full(len(moves), 1 / len(moves)), s)[0], s) for s in _SIZES)]
    fits = [fit(*start) for start in starts]
    # One set of weights for all, or the fit that spreads the samples over most classes would win.
    counts = (plain_counts + np.mean([found[3] for found in fits], 0)) / 2
    gains = [counts @ (likelihood - plain_fit) - cost for _, cost, likelihood, _ in fits]
    return fits[np.argmax(gains) if max(gains) > gains[0] + _DOUBT else 0][0]
