"""A simulated pair of scenes to try the plugin on."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..feedback import Feedback
from ..io.labels.outlines import outlines, square
from ..io.labels.polygons import Polygons
from ..io.rasters.geotiff import GeoTiffWriter
from ..io.rasters.grid import Grid, epsg_wkt
from ..io.rasters.window import Window
from .simulator import COVERS, SimulatedScene

SIZES = range(256, 4097)
T3_BANDS = "T11", "T22", "T33", "T12_real", "T12_imag", "T13_real", "T13_imag", "T23_real", "T23_imag"
_PIXEL = 10.0
_SOURCE_POLYGONS, _TARGET_POLYGONS = 25, 2  # of each class
_MARGIN = 5  # pixels round the target polygons that the reference leaves out


@dataclass(frozen=True)
class DemoPolygons:
    crs: str
    source: Polygons
    target: Polygons
    reference: Polygons


def simulate_pair(
    source: Path, target: Path, size: int, seed: int, feedback: Feedback, classes: int = 9
) -> DemoPolygons:
    """Write two T3 scenes of different places. The target is later in the season, and calibrated differently."""
    if size not in SIZES:
        raise InputError(f"SIZE is {size}: use from {SIZES[0]} to {SIZES[-1]} pixels.")
    scenes = (
        SimulatedScene(size, (seed, 0), classes),
        SimulatedScene(size, (seed, 1), classes, gains=(1.2, 1.45, 1.35 * np.exp(0.3j)), growth=0.7),
    )
    grids = [demo_grid(size, index) for index in range(2)]
    for index, (path, scene, grid) in enumerate(zip((source, target), scenes, grids)):
        write_coherency(path, scene, grid, feedback.part(0.4 * index, 0.4 * index + 0.4))
    rng, source_cover = np.random.default_rng(seed), scenes[0].cover()
    feedback.advance(0.85)
    cover = scenes[1].cover()
    many, _ = squares_in(source_cover, grids[0], _SOURCE_POLYGONS, 11, rng, feedback)
    few, drawn = squares_in(cover, grids[1], _TARGET_POLYGONS, 5, rng, feedback)
    for window in drawn:
        cover[window.grown(_MARGIN).clipped(grids[1].window).within(grids[1].window)] = len(COVERS)
    shapes, numbers = outlines(cover, cover < len(COVERS), grids[1])
    return DemoPolygons(grids[0].crs, many, few, Polygons("the reference", shapes, [COVERS[n][0] for n in numbers]))


def demo_grid(size: int, index: int = 0) -> Grid:
    """Scenes lie side by side, at a place of no meaning."""
    return Grid(
        size,
        size,
        (500_000 + index * 1.1 * size * _PIXEL // 10 * 10, _PIXEL, 0, 5_400_000, 0, -_PIXEL),
        epsg_wkt(32631),
    )


def write_coherency(path: Path, scene: SimulatedScene, grid: Grid, feedback: Feedback) -> None:
    with GeoTiffWriter(path, grid, T3_BANDS, np.float32, COMPRESS="NONE") as writer:
        for top, planes in scene.coherency():
            feedback.advance(top / scene.size)
            writer.write(Window(top, 0, top + planes.shape[1], scene.size), planes)


def squares_in(
    cover: np.ndarray, grid: Grid, count: int, side: int, rng: np.random.Generator, feedback: Feedback
) -> tuple[Polygons, list[Window]]:
    """Up to `count` squares inside each class, far apart where there is room, and smaller where a class is narrow."""
    shapes: list[dict[str, Any]] = []
    names, windows = [], []
    for number in np.unique(cover):
        feedback.check()
        places = np.flatnonzero(cover == number)
        centres = np.column_stack(np.divmod(rng.choice(places, 40 * max(count, 25)), grid.width)).tolist()
        for half, margin in ((side // 2, 3), (1, 0), (0, 0)):
            boxes = (Window(row, column, row + 1, column + 1).grown(half) for row, column in centres)
            fitting = [box for box in boxes if _is_pure(cover, box.grown(margin), number)]
            if fitting:
                break
        for box in _far_apart(fitting, count):
            shapes.append(square(box, grid))
            names.append(COVERS[number][0])
            windows.append(box)
    return Polygons("the simulated polygons", shapes, names), windows


def _is_pure(cover: np.ndarray, box: Window, number: int) -> bool:
    whole = Window(0, 0, *cover.shape)
    return box.clipped(whole) == box and bool((cover[box.within(whole)] == number).all())


def _far_apart(boxes: list[Window], count: int) -> list[Window]:
    corners, gaps = np.array(boxes)[:, :2], np.full(len(boxes), np.inf)
    chosen: list[Window] = []
    while len(chosen) < count and gaps.max() > boxes[0].shape[0]:
        chosen.append(boxes[gaps.argmax()])
        gaps = np.minimum(gaps, np.abs(corners - chosen[-1][:2]).max(1))
    return chosen
