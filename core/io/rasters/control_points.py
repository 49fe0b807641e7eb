"""The mapping between the ground and the pixels of a raster that is placed by control points.

It passes through every point, which the polynomial that GDAL and QGIS draw with misses by hundreds of metres on a
Sentinel-1 scene. It is a polynomial trend and a thin-plate spline of the rest. Degrees are first projected onto a plane
that touches the scene, so the 180th meridian and the poles are like any other place.
"""

from __future__ import annotations

import numpy as np

from ...errors import InputError

_MOST_POINTS = 1000
_CHUNK = 2048  # places at a time, which bounds the memory
_REACH = 1.1  # of the control points' own spread; further out the mapping is straight, so that it never folds back


class ControlPoints:
    """`points` (n, 5) are column, row, x, y and height.

    `parallax` (n,) is by how many columns a metre of height moves the image of each point, if that is known.
    """

    def __init__(self, points: np.ndarray, parallax: np.ndarray, in_degrees: bool) -> None:
        chosen = np.unique(points[:, 2:4], axis=0, return_index=True)[1]
        chosen = np.random.default_rng(0).permutation(chosen)[:_MOST_POINTS]
        points, parallax = points[chosen], parallax[chosen]
        self._axes = _tangent_axes(points[:, 2:4]) if in_degrees else None
        places = self._projected(points[:, 2:4])
        self._centre, self._scale = places.mean(0), np.ptp(places, axis=0).max() or 1
        self._nodes = (places - self._centre) / self._scale
        if not np.isfinite(points).all() or np.linalg.matrix_rank(_monomials(self._nodes, 1), 1e-9) < 3:
            raise InputError("The raster's control points do not define a grid: georeference it again.")
        values = np.column_stack([points[:, :2], points[:, 4], parallax])
        self._affine = np.linalg.lstsq(_monomials(self._nodes, 1), values[:, :2], rcond=None)[0]
        values[:, :2] -= _monomials(self._nodes, 1) @ self._affine
        self._to_plane = np.linalg.inv(self._affine[1:])
        self._box = [
            points[:, :2].mean(0) + _REACH * (edge(points[:, :2], 0) - points[:, :2].mean(0))
            for edge in (np.min, np.max)
        ]
        # A trend needs more lines of points than its degree, and points to spare.
        lines = min(len(np.unique(axis.round())) for axis in points[:, :2].T)
        self._degree = max(min(lines - 1, 3 if len(points) >= 30 else 2 if len(points) >= 9 else 1), 1)
        trend = _monomials(self._nodes, self._degree)
        system = np.block([[self._kernel(self._nodes), trend], [trend.T, np.zeros((trend.shape[1],) * 2)]])
        system += (
            np.diag(np.r_[np.ones(len(trend)), -np.ones(trend.shape[1])]) * 1e-12
        )  # for points that almost coincide
        self._weights = np.linalg.solve(system, np.vstack([values, np.zeros((trend.shape[1], 4))])).T.copy()

    def to_pixels(self, xy: np.ndarray, heights: np.ndarray | None = None) -> np.ndarray:
        """Column and row (n, 2). Without `heights`, the ground is as high as the control points say."""
        values = self._values(self._on_plane(xy))
        if heights is not None:
            values[:, 0] += (heights - values[:, 2]) * values[:, 3]
        return values[:, :2]

    def heights(self, xy: np.ndarray) -> np.ndarray:
        return self._values(self._on_plane(xy))[:, 2]

    def to_map(self, pixels: np.ndarray) -> np.ndarray:
        places = _times(pixels - self._affine[0], self._to_plane)
        moving = np.arange(len(places))
        for _ in range(50):
            misses = pixels[moving] - self._values(places[moving])[:, :2]
            places[moving] += _times(misses, self._to_plane)
            if not len(moving := moving[np.abs(misses).max(1) > 1e-4]):
                break
        return self._unprojected(places * self._scale + self._centre)

    def _values(self, places: np.ndarray) -> np.ndarray:
        """Column, row, height and parallax."""
        straight = _times(places, self._affine[1:]) + self._affine[0]
        near = _times(straight.clip(*self._box) - self._affine[0], self._to_plane)
        values = np.empty((len(places), 4))
        for start in range(0, len(places), _CHUNK):
            part = near[start : start + _CHUNK]
            terms = np.hstack([self._kernel(part), _monomials(part, self._degree)])
            values[start : start + _CHUNK] = np.einsum("nk,vk->nv", terms, self._weights)
        values[:, :2] += straight
        return values

    def _kernel(self, places: np.ndarray) -> np.ndarray:
        squares = sum(np.subtract.outer(own, nodes) ** 2 for own, nodes in zip(places.T, self._nodes.T))
        return squares * np.log(np.maximum(squares, 1e-30))

    def _on_plane(self, xy: np.ndarray) -> np.ndarray:
        return (self._projected(xy) - self._centre) / self._scale

    def _projected(self, xy: np.ndarray) -> np.ndarray:
        """Degrees in the stereographic projection."""
        if self._axes is None:
            return xy
        turned = _times(_unit_vectors(xy), self._axes.T)
        return turned[:, :2] / np.maximum(1 + turned[:, 2:], 1e-12)

    def _unprojected(self, places: np.ndarray) -> np.ndarray:
        if self._axes is None:
            return places
        x, y, z = _times(np.column_stack([2 * places, 1 - (places**2).sum(1)]), self._axes).T
        return np.degrees(np.column_stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]))


def _times(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Without BLAS, which would round a point by its place among the others."""
    return (rows[:, :, None] * matrix).sum(1)


def _monomials(places: np.ndarray, degree: int) -> np.ndarray:
    x, y = places.T
    return np.column_stack(
        [x ** (total - power) * y**power for total in range(degree + 1) for power in range(total + 1)]
    )


def _unit_vectors(degrees: np.ndarray) -> np.ndarray:
    longitude, latitude = np.radians(degrees).T
    return np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )


def _tangent_axes(degrees: np.ndarray) -> np.ndarray:
    """As rows, two directions along the ground at the middle of the places, and then the vertical."""
    up = _unit_vectors(degrees).mean(0)
    return np.vstack([np.linalg.svd(up[None])[2][1:], up / np.linalg.norm(up)])
