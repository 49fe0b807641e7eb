"""A polarimetric scene, read by window in one standard form whatever the product stores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np

from ..errors import InputError
from ..polsar.bases import LEXICOGRAPHIC, channel_map, mix, mode_vector, outer_planes, plane_map
from ..polsar.modes import ANONYMOUS, QUAD, Mode, reciprocal
from .bands.layouts import MATRICES, identify
from .bands.pixels import SMALLEST_SPAN, calibrate, read_mask, read_planes
from .bands.product import MASK_NAME, ArrayRaster, Band, Product
from .bands.units import find_units
from .rasters.gdal_access import file_on_disk
from .rasters.grid import Grid, check_size
from .rasters.window import Window


class Scene:
    """Any number of threads may read at once. `prefix` goes before the names of parameters in messages."""

    def __init__(
        self,
        product: Product,
        layout: str | None = None,
        channels: str | Sequence[str] | None = None,
        units: str | None = None,
        prefix: str = "",
    ) -> None:
        self.product, self.name, self.grid, self._prefix = product, product.name, product.grid, prefix
        try:
            check_size(product.name, product.grid.height, product.grid.width)
            self.contents = identify(product, layout, channels, prefix)
            self.mode = self.contents.mode
            self.masks = [band for band in product.bands if band.name == MASK_NAME]
            with np.errstate(all="ignore"):
                self.units = find_units(product, self.contents, units, prefix)
            height, width = self.grid.window.shape
            self.read(Window(height - 1, width - 1, height, width))  # a file that was cut short fails here
        except BaseException:
            self.close()
            raise
        self.files = tuple(dict.fromkeys(file_on_disk(file) for file in product.files))
        self.notes = [*product.notes, *self._notes()]

    @property
    def single_look(self) -> bool:
        """Whether `read_channels` is available."""
        return self.contents.layout == "S2" and self.mode.coherent

    @property
    def map_grid(self) -> Grid:
        """The product's own georeferencing. It differs from `grid` only if QGIS draws the chosen file elsewhere."""
        return self.product.map_grid or self.grid

    @property
    def member_names(self) -> list[str]:
        """Endings for band names that keep the members of a stack apart and in order."""
        members = [planes[0].label.member for planes in self.contents.members]
        return [f"{n}_{member}".rstrip("_") for n, member in enumerate(members, 1)] if members[1:] else [""]

    @property
    def description(self) -> str:
        stored = self.contents.mode
        form = {"S2": " single-look complex", "intensity": ""}.get(self.contents.layout, f" {self.contents.layout}")
        text = f"{Mode(stored.channels, stored.coherent)}{form}"
        if stored.channels == ANONYMOUS:
            text = "dual-pol C2 with unnamed channels"
        if stored.members > 1:
            text += f" in a stack of {stored.members}"
        if self.mode != stored:
            text += f", reduced to {Mode(self.mode.channels, self.mode.coherent)}"
        return f"{text}, {self.grid.width} x {self.grid.height} pixels"

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Planes (mode.planes, rows, columns) of float32 and the valid pixels. Invalid pixels are 0."""
        return self._read(window, as_channels=False)

    def read_channels(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Complex channels (members * size, rows, columns) and the valid pixels. Quad-pol is HH, sqrt(2) HV, VV."""
        if not self.single_look:
            raise InputError(f"{self.name} has no complex channels: choose a single-look product.")
        return self._read(window, as_channels=True)

    def reduced(self, mode: Mode) -> Scene:
        """This scene in a mode with fewer channels or without phases. Both share their files: close either."""
        if mode == self.mode:
            return self
        mismatch = f"{self.name} is {self.mode}, but {mode} is needed"
        if self.mode.channels == ANONYMOUS and mode.size == 2 and mode.channels != ANONYMOUS:
            raise InputError(f"{mismatch}: set {self._prefix}CHANNELS to the channels of its C11 and C22.")
        if mode.channels == ANONYMOUS and self.mode.channels != ANONYMOUS:
            raise InputError(f"{mismatch}: train again with the channels named, in SOURCE_CHANNELS or TARGET_CHANNELS.")
        has_channels = set(map(reciprocal, mode.channels)) <= set(map(reciprocal, self.mode.channels))
        if not has_channels or mode.members != self.mode.members or mode.coherent > self.mode.coherent:
            raise InputError(f"{mismatch}: choose a scene of that kind, or train on this one.")
        scene = copy(self)
        scene.mode = mode
        return scene

    def close(self) -> None:
        for raster in {band.raster for band in self.product.bands}:
            raster.close()

    def __enter__(self) -> Scene:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, window: Window, as_channels: bool) -> tuple[np.ndarray, np.ndarray]:
        contents, size = self.contents, self.mode.size
        window = Window(*map(int, window))
        inside = window.clipped(self.grid.window)
        valid = np.zeros(window.shape, bool)
        if inside.is_empty:
            count, dtype = (self.mode.members * size, "c8") if as_channels else (self.mode.planes, "f4")
            return np.zeros((count, *window.shape), dtype), valid
        rows, columns = inside.within(window)
        valid[rows, columns] = True
        stored = (np.empty if inside == window else np.zeros)((len(contents.planes), *window.shape), np.float32)
        with np.errstate(all="ignore"):  # fill overflows, and is cleared at the end
            for mask in self.masks:
                valid[rows, columns] &= read_mask(mask, inside)
            read_planes(contents.planes, inside, stored[:, rows, columns])
            members = stored.reshape(self.mode.members, -1, *window.shape)
            for member, planes, units in zip(members, contents.members, self.units):
                calibrate(member, planes, units, contents.layout == "S2", valid)
            values = self._channels(members) if as_channels else self._planes(members)
            for member in values:
                powers = member.real**2 + member.imag**2 if as_channels else member[:size]
                valid &= powers.sum(axis=0) > SMALLEST_SPAN
        if not valid.all():
            np.copyto(values, 0, where=~valid)
        return values.reshape(-1, *window.shape), valid

    def _planes(self, stored: np.ndarray) -> np.ndarray:
        contents, mode = self.contents, self.mode
        change = mode_vector(mode) @ channel_map(contents.channels, mode.channels) @ np.linalg.inv(contents.vector)
        shape = (mode.members, mode.planes_per_member, *stored.shape[2:])
        if contents.layout == "S2":
            planes = np.empty(shape, np.float32)
            for (real, imaginary), out in zip(_mixed(np.kron(np.eye(2), change), stored, parts=2), planes):
                outer_planes(real, imaginary, out)
            return planes
        matrix = change if contents.layout == "intensity" else plane_map(change)[: mode.planes_per_member]
        return _mixed(matrix, stored).reshape(shape)

    def _channels(self, stored: np.ndarray) -> np.ndarray:
        change = channel_map(self.contents.channels, self.mode.channels)
        if self.mode.channels == QUAD:
            change = LEXICOGRAPHIC @ change
        parts = _mixed(np.kron(np.eye(2), change), stored, parts=2)
        channels = np.empty(parts[:, 0].shape, np.complex64)
        channels.real, channels.imag = parts[:, 0], parts[:, 1]
        return channels

    def _notes(self) -> list[str]:
        contents, notes = self.contents, []
        used = {*self.masks, *(plane.band for plane in contents.planes)}
        if ignored := [band.name for band in self.product.bands if band not in used] + self.product.unopened:
            notes.append(f"Bands of {self.name} that are ignored: {', '.join(ignored)}.")
        if self.mode.members > 1:
            firsts = ", ".join(member[0].band.name for member in contents.members)
            notes.append(f"{self.name} is a stack, whose members are all used, in the order of {firsts}.")
        if contents.layout == "intensity":
            units = " and ".join(sorted({unit for member in self.units for unit in member})).replace("db", "dB")
            notes.append(f"The intensities of {self.name} are read as {units}.")
        if contents.layout == "T2" and contents.channels == MATRICES["T2"].channels:
            notes.append(f"{self.name} is read as the T2 matrix of HH and VV.")
        if {"HV", "VH"} <= set(contents.channels):
            notes.append(f"HV and VH of {self.name} are averaged.")
        if any((band.scale, band.offset) != (1, 0) for band in used):
            notes.append(f"The scale and offset that {self.name} declares are applied.")
        if self.masks:
            notes.append(f"The validity mask of {self.name} is applied.")
        if not self.grid.is_georeferenced:
            notes.append(f"{self.name} has no map grid, so polygons are taken where QGIS draws them over it.")
        if self.product.map_grid:
            notes.append(
                f"QGIS does not draw {self.name} where the rest of its product says it lies. Results overlay the layer "
                "as drawn; import the product to get its true map grid."
            )
        return notes


def _mixed(matrix: np.ndarray, stored: np.ndarray, parts: int = 1) -> np.ndarray:
    """`matrix` applied to each member, as (members, parts, planes, rows, columns). An identity costs nothing."""
    mixed = stored
    if not np.array_equal(matrix, np.eye(stored.shape[1])):
        mixed = np.empty((len(stored), len(matrix), *stored.shape[2:]), np.float32)
        for member, out in zip(stored, mixed):
            mix(matrix, member, out)
    return mixed.reshape(len(stored), parts, -1, *stored.shape[2:])


def array_scene(
    bands: Mapping[str, np.ndarray],
    grid: Grid | None = None,
    layout: str | None = None,
    channels: str | Sequence[str] | None = None,
    units: str | None = None,
    prefix: str = "",
    name: str = "the array scene",
) -> Scene:
    """A scene from 2-D arrays with band names such as T11 or HH. They are not copied, and may be masked."""
    arrays = [np.asanyarray(values) for values in bands.values()]
    shapes = {values.shape for values in arrays} | ({grid.window.shape} if grid else set())
    if len(shapes) != 1 or len(shape := shapes.pop()) != 2:
        raise InputError(f"The bands of {name} are not of one size: give 2-D arrays that all fit the grid.")
    raster = ArrayRaster(arrays)
    listed = [Band(key, raster, n, np.iscomplexobj(arrays[n - 1])) for n, key in enumerate(bands, 1)]
    return Scene(Product(name, grid or Grid(shape[0], shape[1]), listed), layout, channels, units, prefix)
