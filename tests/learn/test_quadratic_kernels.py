"""The exact LS-SVM against the printed equations, and the folded ones against the exact."""

import numpy as np
import pytest

from polsar_transfer.core.errors import InputError
from polsar_transfer.core.feedback import Feedback
from polsar_transfer.core.learn.quadratic import PhaseAveragedKernel, PolynomialKernel, QuadraticLSSVM
from polsar_transfer.core.learn.quadratic.exact import ExactLSSVM, estimate_tau, gaussian, polynomial
from polsar_transfer.core.learn.quadratic.training import solve


def distances(x, z):
    return np.mean((x[:, None] - z) ** 2, axis=-1)


def printed_equations(gram, y, gamma):
    q, ones = np.linalg.inv(gram + len(y) / gamma * np.eye(len(y))), np.ones(len(y))
    b = ones @ q @ y / (ones @ q @ ones)
    return q @ (y - b), b


def draw(count, size=6, classes=3):
    rng, y = np.random.default_rng(0), np.arange(count) % classes
    return rng.standard_normal((count, size)) * rng.uniform(0.5, 1.5, (classes, size))[y], y


def test_tau_is_the_mean_distance_between_different_samples():
    x = draw(9)[0] + 5
    assert estimate_tau(x) == pytest.approx(distances(x, x).sum() / (9 * 8))


def test_polynomial_has_the_chosen_derivatives():
    below, at, above = polynomial(1.5, 4, -1, 3)(np.array([0.5, 1.5, 2.5]))
    assert (at, (above - below) / 2, above - 2 * at + below) == pytest.approx((4, -1, 3))


@pytest.mark.parametrize("f", [polynomial(2), polynomial(2, 4, -1, 3), gaussian(0.7), np.cos])
def test_exact_solution_is_equations_2_and_3(f):
    x, y = draw(40)
    alphas, b = printed_equations(f(distances(x, x)), 1.0 * y, 3)
    scores = ExactLSSVM.train(f, x, 1.0 * y[:, None], 3).decision_function(x + 0.3)
    np.testing.assert_allclose(scores[:, 0], f(distances(x + 0.3, x)) @ alphas + b, atol=1e-9)


def test_gaussian_kernel_is_kernel_ridge_with_a_free_intercept():
    ridge, pairwise = pytest.importorskip("sklearn.kernel_ridge"), pytest.importorskip("sklearn.metrics.pairwise")
    x, y = draw(40)
    gram = pairwise.rbf_kernel(x, gamma=1 / (2 * 0.7 * 6)) + 1e6
    expected = ridge.KernelRidge(alpha=40 / 3, kernel="precomputed").fit(gram, y).predict(gram)
    scores = ExactLSSVM.train(gaussian(0.7), x, 1.0 * y[:, None], 3).decision_function(x)
    np.testing.assert_allclose(scores[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize("count", [24, 2400], ids=["dual", "primal in batches"])
@pytest.mark.parametrize(("slope", "curvature", "classes"), [(0, 2, 2), (-1, 3, 3)])
def test_folded_predictor_is_the_direct_sum(count, slope, curvature, classes):
    x, y = draw(count, classes=classes)
    source = np.arange(count) >= 12
    model = QuadraticLSSVM(kernel=PolynomialKernel(slope, curvature), gamma=2).fit(x, y, source)
    found, scale = model.diagnostics_, np.sqrt(2 / estimate_tau(x))
    labels = np.array(found["labels"]["values"])[y + classes * ~source]
    direct = ExactLSSVM.train(polynomial(2, 4, slope, curvature), scale * x, labels, 2)
    expected = (direct.decision_function(scale * x[:50]) - found["thresholds"]) * found["slopes"]
    expected -= expected.mean(1, keepdims=True)
    np.testing.assert_allclose(model.decision_function(x[:50]), expected, atol=2e-5 * expected.std())


@pytest.mark.parametrize("count", [6, 60], ids=["dual", "primal"])
def test_phase_averaged_solution_is_that_of_its_formula(count):
    x, y = draw(count, size=8)
    is_power = np.arange(8) % 4 < 2
    u = x[:, is_power].sum(1) / 8 - 1
    alphas, _ = printed_equations((u[:, None] + u) ** 2 + 2 / 8**2 * x @ x.T, 1.0 * (y == 1), 2)
    np.testing.assert_allclose(solve(PhaseAveragedKernel(is_power), x, y, 2, Feedback()).alphas[:, 1], alphas)


@pytest.mark.parametrize("slope", [-1, 0, 1])
def test_default_gamma_keeps_heavy_tails_clear_of_a_singular_system(slope):
    x, y = draw(200)
    x *= np.random.default_rng(1).gamma(2, 0.4, (200, 1))
    centring, kernel = np.eye(200) - 1 / 200, PolynomialKernel(slope)
    lowest = np.linalg.eigvalsh(centring @ polynomial(2, 0, slope)(distances(x, x)) @ centring)[0] / 200
    assert lowest < -1
    assert -0.25 < solve(kernel, x, y, None, Feedback()).gamma * lowest < -0.05


def test_a_flat_kernel_is_refused():
    with pytest.raises(InputError, match="positive curvature"):
        PolynomialKernel(curvature=0)
