"""Turn any product into one raster with named bands."""

from __future__ import annotations

from itertools import count
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..feedback import DEFAULT_FEEDBACK, Feedback
from ..io.atomic import PathLike, check_outputs, staged_outputs
from ..io.bands.layouts import slots
from ..io.bands.names import Label
from ..io.bands.product import CHANNELS_KEY
from ..io.looks import coarse_tiles, read_looks
from ..io.rasters.geotiff import GeoTiffWriter
from ..io.rasters.window import Window
from ..io.scene import Scene
from ..io.vrt import linked_vrt
from ..parallel import map_in_order
from ..polsar.bases import ROOT2
from ..polsar.modes import ANONYMOUS, QUAD, Mode


def import_product(
    scene: Scene,
    output: PathLike,
    looks: tuple[int, int] = (1, 1),
    feedback: Feedback = DEFAULT_FEEDBACK,
    threads: int | None = None,
) -> Path:
    """Write a .vrt that links to the product's files, or a GeoTIFF averaged over `looks` (rows, columns).

    Returns the path written: where a VRT cannot do, that is a GeoTIFF of the same stem that replaces nothing.
    """
    path, looks = Path(output), (looks[0], looks[1])
    if min(looks) < 1 or looks[0] > scene.grid.height or looks[1] > scene.grid.width:
        raise InputError(f"{looks[0]} x {looks[1]} looks do not fit {scene.name}: use from 1 up to its size.")
    if path.suffix.lower() not in (".vrt", ".tif", ".tiff"):
        raise InputError(f"{path} is neither a VRT nor a GeoTIFF: end its name in .vrt or .tif.")
    check_outputs([path], scene.files)
    if path.suffix.lower() == ".vrt":
        if looks == (1, 1) and (text := linked_vrt(scene, path)):
            with staged_outputs(path) as (staged,):
                staged.write_text(text, encoding="utf-8")
            feedback.info(f"{path.name} links to the files of {scene.name}, so keep them in place.")
            return path
        names = (path.with_name(f"{path.stem}{f'_{n}' if n > 1 else ''}.tif") for n in count(1))
        path = next(name for name in names if not name.exists())
        feedback.info(f"A VRT cannot link to these pixels, so they are copied to {path.name}.")
    _copy(scene, path, looks, feedback, threads)
    return path


def _copy(scene: Scene, path: Path, looks: tuple[int, int], feedback: Feedback, threads: int | None) -> None:
    mode = scene.mode
    as_channels = scene.single_look and looks == (1, 1)
    labels = _labels(mode, as_channels)
    order = sorted(range(len(labels)), key=lambda index: labels[index].element if labels[0].family in "TC" else ())
    names = [labels[index]._replace(member=member).name for member in scene.member_names for index in order]

    def read(tile: Window) -> np.ndarray:
        values, valid = scene.read_channels(tile) if as_channels else read_looks(scene, tile, looks)
        members = values.reshape(mode.members, -1, *tile.shape)
        if as_channels and mode.channels == QUAD:
            members[:, 1] /= ROOT2
        return np.where(valid, members[:, order], np.nan)

    grid = scene.map_grid.coarsened(*looks)
    tiles = coarse_tiles(grid, looks)
    with (
        staged_outputs(path) as (staged,),
        GeoTiffWriter(staged, grid, names, "c8" if as_channels else "f4", np.nan, COMPRESS="NONE") as writer,
    ):
        if labels[0].family == "C" and mode.channels != ANONYMOUS:
            writer.dataset.SetMetadataItem(CHANNELS_KEY, ",".join(mode.channels))
        for tile, values in zip(tiles, map_in_order(read, tiles, threads, feedback)):
            writer.write(tile, values)


def _labels(mode: Mode, as_channels: bool) -> list[Label]:
    """What the planes, or the channels, of one member are called."""
    if as_channels:
        return [Label("S2", (channel,)) for channel in mode.channels]
    if not mode.coherent:
        return [Label("intensity", (channel,), quantity="intensity") for channel in mode.channels]
    family = "T" if mode.channels == QUAD else "C"
    return [Label(family, *slot) for slot in slots(family, list("123"[: mode.size]), coherent=True)]
