"""Simulated VV and VH of square fields of water, crop, forest and town."""

import numpy as np
import toy_scenes as toy

LEVELS = np.array([(-20, -26), (-11, -18), (-8, -13.5), (-3, -10)])  # dB
FIELD = 24


def layout(seed, fields=(6, 8)):
    return np.random.default_rng(seed).permutation(np.arange(np.prod(fields)) % 4).reshape(fields)


def truth(fields):
    return fields.repeat(FIELD, 0).repeat(FIELD, 1)


def decibels(fields, seed=0, levels=LEVELS):
    means = np.moveaxis(levels[truth(fields)], -1, 0)
    speckle = np.random.default_rng(seed).gamma(5, 1 / 5, means.shape)
    return dict(zip(("VV", "VH"), (means + 10 * np.log10(speckle)).astype(np.float32)))


def powers(fields, seed=0, levels=LEVELS):
    return {name: 10 ** (values / 10) for name, values in decibels(fields, seed, levels).items()}


def polygons(fields, count, columns=None):
    """Squares in the first `count` fields of each class, within the first `columns` of fields."""
    chosen = [(*place, code) for code in range(4) for place in np.argwhere(fields[:, :columns] == code)[::-1][:count]]
    boxes = [toy.box(r * FIELD + 8, c * FIELD + 8, r * FIELD + 16, c * FIELD + 16) for r, c, _ in chosen]
    return toy.features(boxes, [code + 1 for *_, code in chosen])


def accuracy(codes, fields):
    return np.mean(codes == truth(fields) + 1)
