import numpy as np
import product_files as files
import pytest

from polsar_transfer.core.errors import InputError
from polsar_transfer.core.polsar import bases
from polsar_transfer.core.polsar.modes import ANONYMOUS, QUAD, Mode, shared_mode


def complex_normal(rng, *shape):
    return rng.standard_normal((*shape, 2)) @ [1, 1j]


def test_otb_test_vector():
    t3 = [26, 4, 26, 2, -10, 26, 0, 2, 10]
    c3 = [17, 26, 13, 19.79899, 7.07107, 11, 10, 16.97056, 7.07107]
    np.testing.assert_allclose(bases.T3_TO_C3 @ t3, c3, atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_planes_follow_any_change_of_basis(seed):
    rng = np.random.default_rng(seed)
    size, rows = rng.integers(2, 5, 2)
    vectors, change = complex_normal(rng, 5, 6, size), complex_normal(rng, rows, size)
    matrices = vectors[..., :, None] * vectors[..., None, :].conj()
    planes = bases.to_planes(matrices)
    np.testing.assert_allclose(bases.to_matrices(planes), matrices, atol=1e-12)

    outer, mixed = np.empty_like(planes), np.empty((rows**2, 5, 6))
    bases.outer_planes(*np.moveaxis([vectors.real, vectors.imag], -1, 1), outer)
    bases.mix(bases.plane_map(change), planes, mixed)
    np.testing.assert_allclose(outer, planes, atol=1e-12)
    np.testing.assert_allclose(bases.to_matrices(mixed), change @ matrices @ change.conj().T, atol=1e-4)


def test_t3_to_c3_undoes_the_pauli_transform():
    c3 = files.random_c3(3)
    t3 = bases.to_planes(files.TO_PAULI @ c3 @ files.TO_PAULI.T)
    np.testing.assert_allclose(np.tensordot(bases.T3_TO_C3, t3, 1), bases.to_planes(c3), atol=1e-5)


@pytest.mark.parametrize(
    ("first", "second", "shared"),
    [
        (Mode(QUAD), Mode(QUAD), Mode(QUAD)),
        (Mode(QUAD), Mode(("VV", "VH")), Mode(("VV", "VH"))),
        (Mode(("VH", "VV")), Mode(("VV", "VH"), False), Mode(("VV", "VH"), False)),
        (Mode(QUAD, False, 2), Mode(("HH", "VV"), True, 2), Mode(("HH", "VV"), False, 2)),
        (Mode(ANONYMOUS), Mode(ANONYMOUS), Mode(ANONYMOUS)),
        (Mode(QUAD), Mode(("VV",), False), Mode(("VV",), False)),
    ],
)
def test_shared_mode(first, second, shared):
    assert shared_mode(first, second) == shared_mode(second, first) == shared


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (Mode(QUAD), Mode(ANONYMOUS), "TARGET_CHANNELS"),
        (Mode(ANONYMOUS), Mode(("HH", "HV")), "SOURCE_CHANNELS"),
        (Mode(QUAD), Mode(QUAD, members=3), "stack of 3"),
        (Mode(QUAD), Mode(("RH", "RV")), "compact-pol RH/RV"),
        (Mode(("HH",), False), Mode(("VV", "VH")), "a channel in common"),
    ],
)
def test_modes_that_cannot_meet(source, target, message):
    with pytest.raises(InputError, match=message):
        shared_mode(source, target)


def test_a_mode_survives_json():
    assert Mode(["VV", "VH"], False, 2) in {Mode(("VV", "VH"), False, 2)}
