"""A made-up countryside. It is defined at every pixel, so a scene of any size can be made strip by strip."""

from __future__ import annotations

import numpy as np

WATER, FOREST, TOWN, ROAD, FIRST_CROP = range(5)
_ESTATE = 95  # pixels between tracks, on average
_ESTATES = 64  # along each axis, before the random tables repeat
_FIELDS = 8  # at most, in an estate: four strips, each cut in two
_HOUSES = 1024  # that differ; a town repeats them
_FIRST_HOUSE = FIRST_CROP
_FIRST_FIELD = _FIRST_HOUSE + _HOUSES
_DISTRICT = 512  # each square of this many pixels has a town, a wood, a lake and a stretch of river


class Landscape:
    """Crooked estates cut into fields, with roads between some, and a river, lakes, woods and towns.

    The ground is divided into numbered parcels: each field, each house, and one parcel for each other cover.
    `covers` gives the cover of each parcel, and `is_house` marks the houses.
    """

    def __init__(self, size: int, crops: int, rng: np.random.Generator) -> None:
        self._size = size
        self._turn = np.exp(1j * rng.uniform(0.15, 0.6) * rng.choice([-1, 1]))
        gaps = rng.uniform(0.6, 1.4, (2, 8 * size // _ESTATE + 16)) * _ESTATE
        self._tracks = (np.cumsum(gaps, axis=1) - 2 * size - 300).astype(np.float32)
        self._estates = rng.random((4, _ESTATES**2), np.float32)
        self._waves = rng.uniform(0, 2 * np.pi, (5, 2, 4))
        # The town and the wood are in opposite corners, clear of the river.
        self._centres = np.array([(130, 110), (380, 400), (370, 140)]) + rng.uniform(-30, 30, (3, 2))
        self._radii = np.array([68, 78, 55]) * rng.uniform(0.8, 1.15, 3)
        self._has_house = rng.random(_HOUSES) < 0.7
        fields = FIRST_CROP + _sown(crops, rng)
        self.covers = np.r_[np.arange(FIRST_CROP), np.full(_HOUSES, TOWN), fields].astype(np.uint8)
        self.is_house = np.isin(np.arange(len(self.covers)), np.arange(_FIRST_HOUSE, _FIRST_FIELD))

    def parcels(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The parcel of each pixel in the given rows and columns, as (rows, columns)."""
        y, x = rows.astype(np.float32)[:, None], columns.astype(np.float32)
        cosine, sine = float(self._turn.real), float(self._turn.imag)
        u = x * cosine - y * sine + 9 * self._swell(0, y, x, 420)
        v = x * sine + y * cosine + 9 * self._swell(1, y, x, 420)
        parcels, road = self._farmland(u, v)

        ragged = 14 * self._swell(2, y, x, 90) + 4 * self._swell(3, y, x, 25)
        period = min(self._size, _DISTRICT)  # a small scene has a whole district, shrunk
        down, over = y % period * (_DISTRICT / period), x % period * (_DISTRICT / period)
        town, wood, lake = (
            np.sqrt((down - row) ** 2 + (over - column) ** 2) + ragged < radius
            for (row, column), radius in zip(self._centres.tolist(), self._radii.tolist())
        )
        river = np.abs(down + over - _DISTRICT + 45 * self._swell(4, y, x, 330)) < 13 + 0.15 * ragged
        parcels[wood] = FOREST
        parcels[town] = self._streets(u[town], v[town])
        parcels[river] = WATER
        parcels[road] = ROAD
        parcels[lake] = WATER
        return parcels

    def _farmland(self, u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The field at each position in the estates' own axes, and whether a road runs over it."""
        (i, along, road_u), (j, across, road_v) = map(_between_tracks, self._tracks, (u, v))
        estate = i % _ESTATES * _ESTATES + j % _ESTATES
        direction, strips, slant, cut = self._estates.take(estate, axis=1)
        first, second = np.where(direction < 0.5, along, across), np.where(direction < 0.5, across, along)
        strip = np.floor(np.clip((first + 0.3 * (slant - 0.5) * (second - 0.5)) * np.floor(2 + 2.5 * strips), 0, 3))
        field = 2 * strip.astype(np.int32) + (second > 0.3 + cut + 0.1 * strip)
        return _FIRST_FIELD + estate * _FIELDS + field, road_u | road_v

    def _streets(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        """The parcels of a town: blocks of houses, with streets and empty plots between."""
        plot = ((u // 5).astype(int) * 37 + (v // 6).astype(int)) % _HOUSES
        return np.where((u % 15 > 3) & (v % 18 > 3) & self._has_house[plot], _FIRST_HOUSE + plot, TOWN)

    def _swell(self, index: int, y: np.ndarray, x: np.ndarray, length: float) -> np.ndarray:
        """A smooth random surface of about unit height, for a column of rows y and a row of columns x."""
        steps = 2 * np.pi / length * np.array([0.7, 1, 1.3, 1.7])
        headings, phases = self._waves[index]
        down, over = y * steps * np.cos(headings) + phases, x[:, None] * steps * np.sin(headings)
        # sin(a + b) = sin a cos b + cos a sin b, so the sines are taken once for each row and column.
        left, right = np.hstack([np.sin(down), np.cos(down)]), np.vstack([np.cos(over.T), np.sin(over.T)])
        return np.einsum("rw,wc->rc", 0.6 * left.astype(np.float32), right.astype(np.float32, order="C"))


def _sown(crops: int, rng: np.random.Generator) -> np.ndarray:
    """The crop of each field. The commonest has about three times the area of the rarest, in a random order."""
    shares = rng.permutation(np.linspace(1, 3, crops))
    # Irregular steps give an estate's fields different crops, so even a small scene has them all.
    chances = (rng.random((_ESTATES**2, 1)) + np.arange(_FIELDS) * 0.309) % 1
    return np.searchsorted(np.cumsum(shares)[:-1] / shares.sum(), chances.ravel())


def _between_tracks(tracks: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The last track before each position, how far it is to the next from 0 to 1, and whether it is on a road.

    Every second track is a road.
    """
    index = np.searchsorted(tracks, positions) - 1
    beyond = positions - tracks.take(index)
    return index.astype(np.int32), beyond / np.diff(tracks).take(index), (index & 1 == 0) & (beyond < 5)
