"""Describe a scene as a VRT that links to the product's own files."""

from __future__ import annotations

from pathlib import Path

from ..polsar.modes import ANONYMOUS
from .bands.names import Label
from .bands.product import CHANNELS_KEY, MASK_NAME, Band
from .products.raw import RawRaster
from .rasters.gdal_access import reading
from .scene import Scene
from .xml_tree import Element, parse_xml


def linked_vrt(scene: Scene, path: Path) -> str | None:
    """The text of a VRT to be saved at `path`, or None if it could not give this scene."""
    contents, grid = scene.contents, scene.map_grid
    if scene.mode != contents.mode:
        return None
    names = dict.fromkeys(scene.masks, MASK_NAME)
    for planes, units, member in zip(contents.members, scene.units, scene.member_names):
        for (band, label, _), unit in zip(planes, units):
            if contents.layout == "intensity":
                quantity = "amplitude" if unit == "amplitude" else "intensity"
                label = Label("intensity", label.element[:1], quantity=quantity, decibels=unit == "db")
            names[band] = label._replace(member=member).name
    with reading(scene.name) as gdal:
        dataset = gdal.GetDriverByName("VRT").Create("", grid.width, grid.height, 0)
        grid.apply_to(dataset)
        if contents.layout in ("C2", "T2") and contents.channels != ANONYMOUS:
            dataset.SetMetadataItem(CHANNELS_KEY, ",".join(contents.channels))
        empty = dataset.GetMetadata("xml:VRT")[0]
    root = parse_xml(empty, scene.name)
    bands = sorted((band for band in scene.product.bands if band in names), key=lambda band: band in scene.masks)
    for number, band in enumerate(bands, 1):
        element = _linked_band(band, path.absolute().parent)
        if element is None:
            return None
        element.attributes |= {"dataType": "CFloat32" if band.is_complex else "Float32", "band": str(number)}
        values = {"Description": names[band], "NoDataValue": band.nodata, "Scale": band.scale, "Offset": band.offset}
        element.children += [Element(key, str(value)) for key, value in values.items() if value is not None]
        root.children.append(element)
    return str(root)


def _linked_band(band: Band, folder: Path) -> Element | None:
    raw = band.raster if isinstance(band.raster, RawRaster) else None
    source = raw.path if raw else band.source
    is_relative = Path(source).is_relative_to(folder)
    file = Element(
        "SourceFilename",
        Path(source).relative_to(folder).as_posix() if is_relative else source,
        {"relativeToVRT": str(int(is_relative))},
    )
    if raw:
        size = raw.dtype.itemsize
        order = "MSB" if raw.dtype.str[0] == ">" else "LSB"
        layout = {"ImageOffset": 0, "PixelOffset": size, "LineOffset": size * raw.width, "ByteOrder": order}
        children = [file, *(Element(key, str(value)) for key, value in layout.items())]
        # GDAL 3.12 refuses a raw file outside the VRT's own folder.
        return Element("VRTRasterBand", "", {"subClass": "VRTRawRasterBand"}, children) if is_relative else None
    number = Element("SourceBand", str(band.source_band) if band.number else "mask,1")
    return Element("VRTRasterBand", children=[Element("SimpleSource", children=[file, number])]) if source else None
