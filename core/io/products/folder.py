"""Folders with one file for each element, as PolSARpro and polsartools write them."""

from __future__ import annotations

import re
from pathlib import PurePath

from ...errors import InputError
from ..bands.names import parse_name
from ..bands.product import MASK_NAME, Product
from ..rasters.gdal_access import list_folder, read_text
from ..rasters.grid import Grid
from .gdal_raster import open_raster
from .join import join, named
from .raw import open_raw

CONFIG = "config.txt"
EXTENSIONS = (".bin", ".img", ".tif", ".tiff")  # in order of preference


def parse_config(text: str, path: str) -> Grid:
    """The size in a config.txt. Its PolarType is too often wrong to be of use."""
    text = "\n".join(text.splitlines())
    sizes = [re.findall(rf"^\s*{key}\s+(\d{{1,18}})\s*$", text, re.I | re.M) for key in ("Nrow", "Ncol")]
    if any(len(set(found)) != 1 for found in sizes):
        raise InputError(
            f"{path} does not give one size: save it as plain text (UTF-8), with Nrow and Ncol each followed by "
            "a line with a whole number."
        )
    return Grid(int(sizes[0][0]), int(sizes[1][0]))


def element_files(folder: str, extension: str) -> dict[str, str]:
    """The member of a stack to which each polarimetric file with this extension belongs."""
    paths = [path for path in map(PurePath, list_folder(folder)) if path.suffix.lower() == extension]
    labels = {path.name: parse_name(path.stem) or parse_name(path.stem, is_complex=True) for path in paths}
    return {file: label.member for file, label in labels.items() if label}


def open_folder(folder: str, chosen: str = "") -> Product:
    """`folder` ends in a separator, or is empty. With a `chosen` element file, only its own scene is read."""
    listing = list_folder(folder)
    extensions = [PurePath(chosen).suffix.lower()] if chosen else EXTENSIONS
    members = next(filter(None, (element_files(folder, extension) for extension in extensions)), {})
    files = [file for file, member in members.items() if not chosen or member == members[chosen]]
    masks = [file for file in listing if file.lower() in (MASK_NAME + extension for extension in EXTENSIONS)]
    parts = {file: _open_element(folder, file, listing) for file in (files + masks[:1] if files else [])}
    name = "/".join(PurePath(folder + chosen).parts[-3:])  # the folder's own name is often just T3
    product = join(name, list(parts.values()), [folder + file for file in listing if file.lower() == CONFIG])
    product.unopened = [file for file in listing if PurePath(file).suffix.lower() in EXTENSIONS and file not in parts]
    is_layer = chosen and parts[chosen].bands[0].source
    return product.drawn_on(parts[chosen].grid) if is_layer else product


def _open_element(folder: str, file: str, listing: list[str]) -> Product:
    path, stem = folder + file, PurePath(file).stem
    name = MASK_NAME if stem.lower() == MASK_NAME else stem
    present = {other.lower(): other for other in listing}
    if not file.lower().endswith(".bin") or has_header(file, listing):
        return named(open_raster(path), name)
    if CONFIG not in present:
        raise InputError(f"{path} has neither a .hdr nor a {CONFIG} beside it to give its size: restore one of them.")
    config = folder + present[CONFIG]
    grid = parse_config(read_text(config), config)
    is_complex = re.fullmatch(r"s[12][12]", stem.lower())
    return open_raw(path, name, grid, "<c8" if is_complex else "<f4")


def has_header(file: str, listing: list[str]) -> bool:
    headers = {f"{base}.hdr".lower() for base in (file, PurePath(file).stem)}
    return any(other.lower() in headers for other in listing)
