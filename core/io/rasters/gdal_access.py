"""Call GDAL quietly and alike whether its exceptions are on or off, changing nothing outside the calling thread."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ...errors import InputError

HDF5_LOCK = threading.RLock()  # the HDF5 library is often built for one thread only


@contextmanager
def gdal_calls(problem: str, cure: str, **options: str) -> Iterator[Any]:
    """Yield the `gdal` module, with these configuration options. A failure becomes "problem (reason): cure."."""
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


def file_size(path: str) -> int | None:
    """The size of a file, also inside an archive, or None if there is no such file."""
    with reading(path) as gdal:
        status = gdal.VSIStatL(path)
        return None if status is None or status.IsDirectory() else status.size


def list_folder(path: str) -> list[str]:
    """The names in a folder, also inside an archive. Anything but a folder has none."""
    with reading(path) as gdal:
        return sorted(name for name in gdal.ReadDir(path or ".") or () if not name.startswith("."))


def read_bytes(path: str, start: int = 0, count: int | None = None) -> bytes:
    with reading(path) as gdal:
        available = required(file_size(path)) - start
        if available <= 0 or count == 0:
            return b""
        handle = required(gdal.VSIFOpenL(path, "rb"))
        try:
            gdal.VSIFSeekL(handle, start, 0)
            return bytes(gdal.VSIFReadL(1, available if count is None else min(count, available), handle) or b"")
        finally:
            gdal.VSIFCloseL(handle)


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
