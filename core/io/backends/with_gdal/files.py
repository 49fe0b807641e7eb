"""The files that GDAL can reach."""

from __future__ import annotations

from contextlib import suppress

from ....errors import InputError
from .calls import reading

VIRTUAL_PREFIXES = ("/vsi",)


def listed_files(source: str) -> list[str]:
    """The files that GDAL reads for a dataset."""
    with suppress(InputError), reading(source) as gdal:
        dataset = gdal.OpenEx(source)
        return (dataset and dataset.GetFileList()) or []
    return []
