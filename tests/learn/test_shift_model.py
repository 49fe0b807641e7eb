"""The model of how classes move between scenes, on data drawn from it."""

import numpy as np
import pytest
from scipy.linalg import block_diag

from polsar_transfer import TransferLSSVM
from polsar_transfer.core.learn.adaptation.shift import ShiftModel
from polsar_transfer.core.polsar.modes import QUAD, Mode
from polsar_transfer.core.polsar.signatures import RESOLUTION, calibration_errors

MODE, CLASSES = Mode(QUAD), 8
ERRORS = calibration_errors(MODE)


def drawn(seed, labelled, change=0.0):
    """The fitted estimator, and the true mean of each class in the source and in the target."""
    rng = np.random.default_rng(seed)
    before = rng.normal(0, [0.9] * 3 + [0.3] * 6 + [0.05], (CLASSES, 10))
    error = np.tensordot(rng.normal(size=len(ERRORS)), ERRORS, 1)
    after = before + np.insert(before, 10, 1, axis=1) @ error.T + change * rng.normal(0, before.std(0), before.shape)
    ys, yt, yu = (
        np.repeat(classes, count) for classes, count in ((range(CLASSES), 30), (labelled, 1), (range(CLASSES), 150))
    )
    yt = yt.astype(int)
    xs, xt, xu = (means[y] + rng.normal(0, 0.1, (len(y), 10)) for means, y in ((before, ys), (after, yt), (after, yu)))
    estimator = TransferLSSVM(ERRORS, RESOLUTION, mode=MODE)
    estimator.fit(np.r_[xs, xt], np.r_[ys, yt], np.arange(len(ys) + len(yt)) < len(ys), unlabelled=rng.permutation(xu))
    return estimator, before, after


@pytest.mark.parametrize("labelled", [range(CLASSES), range(4), []], ids=["all", "half", "none"])
def test_a_calibration_error_is_recovered(labelled):
    moves, errors = [], []
    for seed in range(6):
        estimator, before, after = drawn(seed, list(labelled))
        moves.append(np.square(after - before).mean())
        errors.append(np.square(estimator.samples_.means() - after).mean())
    assert np.mean(errors) < 0.1 * np.mean(moves)


def test_trust_falls_as_the_classes_change_by_themselves():
    trusts = [
        np.mean([drawn(seed, list(range(CLASSES)), change)[0].trust_ for seed in range(4)]) for change in (0, 0.4, 3)
    ]
    assert trusts[0] > 0.85 and trusts[0] > trusts[1] > trusts[2] and trusts[2] < 0.3


@pytest.mark.parametrize("seed", range(3))
def test_the_posterior_is_that_of_one_joint_gaussian(seed):
    rng = np.random.default_rng(seed)
    means, observed, errors, sizes = *rng.normal(size=(2, 4, 3)), rng.normal(size=(4, 3, 2)), np.array([1, 0, 2.5, 9])
    changes, covariances = (roots @ roots.swapaxes(1, 2) for roots in rng.normal(size=(2, 4, 3, 5)))
    prior, seen = errors.reshape(12, 2) @ errors.reshape(12, 2).T + block_diag(*changes), (sizes > 0).repeat(3)
    noise = block_diag(*(covariances[sizes > 0] / sizes[sizes > 0, None, None]))
    pull = np.linalg.solve(prior[seen][:, seen] + noise, (observed - means).ravel()[seen])
    found = ShiftModel(means, errors, changes).posterior(observed, sizes, covariances)
    np.testing.assert_allclose(found.means.ravel(), means.ravel() + prior[:, seen] @ pull, atol=1e-6)
