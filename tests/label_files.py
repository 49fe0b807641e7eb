"""Class rasters as other programs save them, written with none of the plugin's code."""

import numpy as np
import rasterio
import toy_scenes as toy
from rasterio.transform import Affine
from rasterio.warp import calculate_default_transform, reproject

CODES = np.uint8([80, 10, 50, 40])  # of toy.NAMES
COLOURS = (0, 100, 200), (0, 100, 0), (250, 0, 0), (240, 150, 255)
HEX = ["#0064c8", "#006400", "#fa0000", "#f096ff"]


def write_codes(path, codes, affine=toy.AFFINE, crs="EPSG:4326", nodata=255, **options):
    profile = {"height": len(codes), "width": codes.shape[1], "count": 1, "dtype": codes.dtype, "nodata": nodata}
    with rasterio.open(path, "w", transform=affine, crs=crs, **{"driver": "GTiff", **profile, **options}) as dataset:
        dataset.write(codes, 1)
    return str(path)


def write_table(path, columns, rows):
    """`columns` are a name, and GDAL's numbers for the type and the use."""
    fields = "".join(
        f'<FieldDefn index="{n}"><Name>{name}</Name><Type>{kind}</Type><Usage>{use}</Usage></FieldDefn>'
        for n, (name, kind, use) in enumerate(columns)
    )
    cells = "".join(f'<Row index="{n}">{"".join(f"<F>{c}</F>" for c in row)}</Row>' for n, row in enumerate(rows))
    table = f"<GDALRasterAttributeTable>{fields}{cells}</GDALRasterAttributeTable>"
    with open(f"{path}.aux.xml", "w", encoding="utf-8") as file:  # noqa: PTH123
        file.write(f'<PAMDataset><PAMRasterBand band="1">{table}</PAMRasterBand></PAMDataset>')
    return str(path)


def land_cover(path, names=toy.NAMES, codes=CODES):
    """The toy scene's fields on a coarser grid in UTM, with a table of names and colours."""
    bounds = rasterio.transform.array_bounds(*toy.SHAPE, toy.AFFINE)
    affine, width, height = calculate_default_transform("EPSG:4326", "EPSG:32631", *toy.SHAPE[::-1], *bounds)
    affine, coarse = affine * Affine.scale(2), np.full((height // 2, width // 2), 255, np.uint8)
    places = {"src_transform": toy.AFFINE, "src_crs": "EPSG:4326", "dst_transform": affine, "dst_crs": "EPSG:32631"}
    reproject(np.uint8(codes)[toy.TRUTH], coarse, dst_nodata=255, **places)
    columns = ("Value", 0, 5), ("Name", 2, 2), ("R", 0, 6), ("G", 0, 7), ("B", 0, 8)
    rows = [(code, name.title(), *colour) for code, name, colour in zip(codes, names, COLOURS)]
    return write_table(write_codes(path, coarse, affine, "EPSG:32631"), columns, rows)
