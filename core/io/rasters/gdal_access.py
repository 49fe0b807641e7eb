"""Call GDAL quietly and alike whether its exceptions are on or off, changing nothing outside the calling thread."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...errors import InputError

HDF5_LOCK = threading.RLock()  # the HDF5 library is often built for one thread only


@contextmanager
def gdal_calls(problem: str, cure: str, **options: str) -> Iterator[Any]:
    """Yield the `gdal` module, with these configuration options. A failure becomes "problem (reason): cure."."""
    if not has_osgeo():
        raise InputError(f"{problem} without GDAL's Python bindings: install them, or work in the Python of QGIS.")
    from osgeo import gdal, ogr, osr

    failures: list[str] = []

    def collect(level: int, _number: int, message: str) -> None:
        # GDAL only warns when it cannot write the .aux.xml, which holds class names.
        if level >= gdal.CE_Failure or "Unable to save auxiliary" in message:
            failures.append(message)

    try:
        with ExitStack() as stack:
            if hasattr(gdal, "ExceptionMgr"):  # GDAL 3.7 and later print a warning unless a mode is chosen
                for module in (gdal, ogr, osr):
                    stack.enter_context(module.ExceptionMgr(useExceptions=False))
            for key, value in options.items() if has_thread_options(gdal) else ():
                stack.callback(gdal.SetThreadLocalConfigOption, key, gdal.GetThreadLocalConfigOption(key, None))
                gdal.SetThreadLocalConfigOption(key, value)
            gdal.PushErrorHandler(collect)
            stack.callback(gdal.PopErrorHandler)
            yield gdal
    except RuntimeError as error:
        failures.append(str(error))
    if failures:
        raise InputError(f"{problem} ({' '.join(failures[0].split()).rstrip('.')}): {cure}.")


def has_thread_options(gdal: Any) -> bool:
    """GDAL 3.3 can set an option only for all of QGIS at once, so there `gdal_calls` sets none."""
    return hasattr(gdal, "SetThreadLocalConfigOption")


def required(result: Any) -> Any:
    """Stop a `gdal_calls` block at a call that gave nothing, as it would with exceptions on."""
    if result is None:
        raise RuntimeError("GDAL does not recognise it")
    return result


def reading(source: str, **options: str) -> Any:
    """`gdal_calls` for an input."""
    return gdal_calls(f"Cannot read {source}", "check that it is a complete raster product", **options)


@cache
def has_osgeo() -> bool:
    """The Python package may have rasterio instead."""
    return find_spec("osgeo") is not None


def split_options(source: str) -> tuple[str, list[str]]:
    """A layer's source without what QGIS appends to it, and the open options among that."""
    path, *settings = re.split(r"\|(?=(?:option|credential):|layername=)", source)
    return path, [setting.removeprefix("option:") for setting in settings if setting.startswith("option:")]


def open_dataset(gdal: Any, source: str) -> Any:
    """Open a layer's source as QGIS does, inside a `gdal_calls` block."""
    path, options = split_options(source)
    return required(gdal.OpenEx(path, gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR, open_options=options))


def file_size(path: str) -> int | None:
    """The size of a file, also inside an archive, or None if there is no such file."""
    if not is_virtual(path):
        return Path(path).stat().st_size if os.path.isfile(path) else None  # noqa: PTH113 (pathlib fails on long text)
    with reading(path) as gdal:
        status = gdal.VSIStatL(path)
        return None if status is None or status.IsDirectory() else status.size


def list_folder(path: str) -> list[str]:
    """The names in a folder, also inside an archive. Anything but a folder has none."""
    if is_virtual(path):
        with reading(path) as gdal:
            names = gdal.ReadDir(path) or ()
    else:
        try:
            names = [entry.name for entry in Path(path).iterdir()]
        except (OSError, ValueError):
            names = ()
    return sorted((name for name in names if not name.startswith((".", "__MACOSX"))), key=_natural_order)


def read_bytes(path: str, start: int = 0, count: int | None = None) -> bytes:
    size = file_size(path)
    if size is None:
        raise InputError(f"There is no file at '{path}': check the path.")
    count = size - start if count is None else min(count, size - start)
    if count <= 0:
        return b""
    if not is_virtual(path):
        try:
            with Path(path).open("rb") as file:
                file.seek(start)
                return file.read(count)
        except OSError as error:
            raise InputError(f"Cannot read {path} ({error.strerror}): check that you may read it.") from error
    with reading(path) as gdal:
        handle = required(gdal.VSIFOpenL(path, "rb"))
        try:
            gdal.VSIFSeekL(handle, start, 0)
            return bytes(gdal.VSIFReadL(1, count, handle) or b"")
        finally:
            gdal.VSIFCloseL(handle)


def is_virtual(path: str) -> bool:
    """Whether only GDAL can reach the path, as inside an archive."""
    return path.startswith("/vsi") and has_osgeo()


def _natural_order(name: str) -> list[str]:
    return [word.zfill(20) if word.isdigit() else word for word in re.split(r"(\d+)", name)]


def read_text(path: str) -> str:
    """A header whose keys and numbers are ASCII."""
    return read_bytes(path).decode("utf-8-sig", "replace")


def beside(path: str, name: str) -> str:
    """Another file in the same folder. pathlib would spoil the double slash of /vsizip//data."""
    return path[: len(path) - len(Path(path).name)] + name


def file_on_disk(path: str) -> str:
    """The archive that holds a path such as /vsizip/a.zip/T11.bin, or else the path itself."""
    if not path.startswith(("/vsizip/", "/vsitar/", "/vsigzip/")):
        return path
    inner = Path(path.split("/", 2)[2].replace("{", "").replace("}", ""))
    return next((str(place) for place in (inner, *inner.parents) if place.is_file()), path)
