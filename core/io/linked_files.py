"""Every file that an input reads: its sidecars, and what it links to through any depth of virtual rasters or layers."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree  # nosec B405

from .backends import backend
from .files import file_on_disk

_LINKS = {"SourceFilename", "SourceDataset", "SrcDataSource"}  # in a plain VRT, a warped one and a vector one


def linked_files(sources: Iterable[str | os.PathLike]) -> list[Path]:
    waiting, found = [os.fspath(source) for source in sources], dict[str, Path]()
    while waiting:
        source = waiting.pop()
        if (place := os.path.realpath(source)) not in found:
            found[place] = Path(file_on_disk(source))
            if not _is_remote(source):
                waiting += [*_links(source), *backend("files").listed_files(source)]
    return list(found.values())


def _is_remote(source: str) -> bool:
    """No output can replace it, and to open it would be slow."""
    return "://" in source.removeprefix("vrt://") or (source.startswith("/vsi") and file_on_disk(source) == source)


def _links(source: str) -> list[str]:
    """GDAL's own list leaves out a link to a part of a file, such as NETCDF:"scene.nc":VV."""
    links = []
    if source.lower().endswith(".vrt"):
        with suppress(OSError, ElementTree.ParseError, ValueError, LookupError):
            for element in ElementTree.parse(source).iter():  # nosec B314: expat loads no outside entity
                if element.tag in _LINKS and (link := element.text):
                    is_relative = element.get("relativeToVRT") == "1"
                    # The file's name is the whole link, or a quoted part, or follows the driver's name and a number.
                    names = {link, *link.split('"')[1::2], link.split(":", 2)[-1]}
                    links += [str(Path(source).parent / name) if is_relative else name for name in names]
    return links
