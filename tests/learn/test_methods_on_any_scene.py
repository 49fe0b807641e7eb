"""The methods besides the default, on one channel and on stacks."""

import numpy as np
import pytest
import toy_scenes as toy

from polsar_transfer.core import api

PIXELS = toy.Affine(1, 0, 0, 0, -1, 0)


def single_look(seed, dates):
    return {f"HH_202001{10 + date}": toy.channels([seed, date])[..., 0] for date in range(dates)}


def intensity(seed, dates):
    return {f"HH_202001{10 + date}": toy.c3(10 * seed + date)[..., 0, 0].real for date in range(dates)}


def dual_single_look(seed, dates):
    stack = [toy.channels([seed, date]) for date in range(dates)]
    return {f"{name}_202001{10 + n}": k[..., i] for n, k in enumerate(stack) for i, name in enumerate(("HH", "HV"))}


@pytest.mark.parametrize("method", ["quadratic", "fredholm", "wishart"])
@pytest.mark.parametrize("dates", [1, 3])
@pytest.mark.parametrize("scene", [single_look, intensity, dual_single_look])
def test_four_brightnesses_are_mapped(method, dates, scene):
    target, codes = scene(1, dates), (1, 2, 3, 4)
    few = toy.squares(codes, side=12, affine=PIXELS)
    many = toy.squares(codes, [(4, 4), (4, 40), (34, 4), (34, 40)], 10, PIXELS)
    hints = {"units": "power"} if scene is intensity else {}
    model = api.train(target, few, scene(0, dates), many, method=method, target_hints=hints, source_hints=hints)
    found = api.classify_array(target, model, hints=hints)
    assert np.mean(found == toy.TRUTH + 1) > 0.8
