"""A made-up countryside, defined at every pixel, so that a scene of any size can be made strip by strip."""

from __future__ import annotations

import numpy as np

WATER, FOREST, TOWN, ROAD, FIRST_CROP = range(5)
_ESTATE = 95  # pixels between tracks, on average
_TABLE = 64  # estates after which the random tables repeat


class Landscape:
    """Crooked estates cut into fields, with roads between some, and a river, lakes, woods and towns."""

    def __init__(self, size: int, crops: int, rng: np.random.Generator) -> None:
        self._size, self._crops = size, crops
        self._turn = np.exp(1j * rng.uniform(0.15, 0.6) * rng.choice([-1, 1]))
        self._tracks = (
            np.cumsum(rng.uniform(0.6, 1.4, (2, 8 * size // _ESTATE + 16)) * _ESTATE, axis=1) - 2 * size - 300
        )
        self._estates = rng.random((4, _TABLE, _TABLE))
        self._parcels = int(rng.integers(1 << 30))
        self._waves = rng.uniform(0, 2 * np.pi, (5, 2, 4))
        # One town and one wood in each 512 pixels square, in opposite corners and clear of the river.
        self._spots = rng.uniform(-35, 35, (2, 2)) + np.array([(130, 110), (380, 400)])

    def at(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pixel's cover, the number of its parcel, and whether a building stands on it."""
        turned = (columns + 1j * rows) * self._turn
        u, v = (
            turned.real + 9 * self._swell(0, rows, columns, 420),
            turned.imag + 9 * self._swell(1, rows, columns, 420),
        )
        (i, along, width), (j, across, height) = map(_interval, self._tracks, (u, v))
        direction, strips, slant, cut = self._estates[:, i % _TABLE, j % _TABLE]
        first, second = np.where(direction < 0.5, (along, across), (across, along))
        strip = np.clip((first + 0.3 * (slant - 0.5) * (second - 0.5)) * (2 + (2.5 * strips).astype(int)), 0, 3.9)
        parcel = ((i * 1009 + j) * 4 + strip.astype(int)) * 2 + (second > 0.3 + cut + 0.1 * strip.astype(int))
        cover = FIRST_CROP + (parcel_chance(parcel, self._parcels) * self._crops).astype(int)

        period = min(self._size, 512)
        y, x = rows % period * (512 / period), columns % period * (512 / period)
        ragged = 14 * self._swell(2, rows, columns, 90) + 4 * self._swell(3, rows, columns, 25)
        (town_y, town_x), (wood_y, wood_x) = self._spots
        cover[np.hypot(y - wood_y, (x - wood_x) * 0.85) + ragged < 78] = FOREST
        cover[np.hypot(y - town_y, x - town_x) + 0.8 * ragged < 68] = TOWN
        river = np.abs(y + x - 512 + 45 * self._swell(4, rows, columns, 330)) < 13 + 0.15 * ragged
        lake = np.hypot(y - 370, x - 140) + ragged < 55
        cover[river] = WATER
        cover[((i % 2 == 0) & (along * width < 5)) | ((j % 2 == 0) & (across * height < 5))] = ROAD
        cover[lake] = WATER
        houses = (u // 5).astype(int) * 7919 + (v // 6).astype(int)
        built = (cover == TOWN) & (u % 15 > 3) & (v % 18 > 3) & (parcel_chance(houses, self._parcels) < 0.7)
        return cover, np.where(cover == TOWN, houses, np.where(cover >= FIRST_CROP, parcel, -cover)), built

    def _swell(self, index: int, rows: np.ndarray, columns: np.ndarray, length: float) -> np.ndarray:
        """A smooth random surface of about unit height."""
        y, x = rows.astype(np.float32), columns.astype(np.float32)
        steps = (2 * np.pi / length * np.array([0.7, 1, 1.3, 1.7])).tolist()
        headings, phases = self._waves[index]
        waves = zip(steps, np.cos(headings).tolist(), np.sin(headings).tolist(), phases.tolist())
        return 0.6 * np.sum([np.sin(step * (y * down + x * over) + phase) for step, down, over, phase in waves], 0)


def parcel_chance(parcels: np.ndarray, salt: int) -> np.ndarray:
    """A number from 0 to 1 that looks random but is the same all over a parcel."""
    mixed = (parcels.astype(np.int64) + salt).astype(np.uint64)
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return (mixed >> np.uint64(11)) / 2.0**53


def _interval(edges: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The interval that holds each position, how far along it that is from 0 to 1, and its length."""
    index = np.searchsorted(edges, positions) - 1
    length = np.diff(edges)[index]
    return index, (positions - edges[index]) / length, length
