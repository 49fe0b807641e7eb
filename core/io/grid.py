"""Where a raster's pixels lie on the map."""

from __future__ import annotations

from dataclasses import dataclass

from .window import Window


@dataclass(frozen=True)
class Grid:
    height: int
    width: int
    transform: tuple[float, ...] | None = None  # GDAL's six numbers
    crs: str = ""  # WKT, of the transform or else of the GCPs
    gcps: tuple[tuple[float, float, float, float, float], ...] = ()  # column, row, x, y, z

    @property
    def window(self) -> Window:
        return Window(0, 0, self.height, self.width)
