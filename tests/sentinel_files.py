"""Simulated Sentinel-1 GRD products, written from ESA's product specification and with none of the plugin's code."""

import shutil
import zipfile
from xml.etree import ElementTree

import numpy as np
import product_files as files
import rasterio
from rasterio.control import GroundControlPoint


def _words(values):
    return " ".join(f"{value:.9g}" for value in values)


def _vectors(tag, lut, function, shape, extra=""):
    """The rows overhang the image, and each has its own columns, as in real products."""
    vectors = []
    for number, row in enumerate((-3, shape[0] // 3, shape[0] + 5)):
        columns = sorted({*range(0, shape[1], 7 + number), shape[1] - 1})
        values = _words(function(row, np.array(columns)))
        vectors.append(
            f"<{tag}><line>{row}</line><pixel>{_words(columns)}</pixel>{extra}<{lut}>{values}</{lut}></{tag}>"
        )
    return f"<{tag}List>{''.join(vectors)}</{tag}List>"


def amplitude(rows, columns):
    return 6000 - 9 * columns + 4 * rows


def range_noise(rows, columns):
    return 40000 + 300 * columns + 100 * rows


def azimuth_noise(rows, columns, width):
    """Two swaths with their own slopes."""
    return np.where(columns < width // 2, 1 + rows / 200, 1.4 - rows / 400)


def write_safe(folder, powers, date="20200609", old_noise=False, transform=files.TRANSFORM, denoised=False):
    """`powers` are sigma nought by channel. Where one is 0, the image has no data."""
    safe = folder / f"S1A_IW_GRDH_1SDV_{date}T052623_{date}T052648_032929_03D069_ECC8.SAFE"
    for name in ("measurement", "annotation/calibration"):
        (safe / name).mkdir(parents=True)
    (safe / "manifest.safe").write_text("<XFDU/>")
    height, width = shape = next(iter(powers.values())).shape
    rows, columns = np.indices(shape)
    noise = range_noise(rows, columns) * (1 if old_noise else azimuth_noise(rows, columns, width))
    corners = [(row, column) for row in (0, height // 2, height - 1) for column in (0, width // 2, width - 1)]
    places = [files.Affine.from_gdal(*transform) * (column, row) for row, column in corners]
    gcps = [GroundControlPoint(*corner, *place) for corner, place in zip(corners, places)]
    points = "".join(
        f"<geolocationGridPoint><line>{row}</line><pixel>{column}</pixel><latitude>{y}</latitude><longitude>{x}"
        f"</longitude><height>0</height><incidenceAngle>{30 + column / 10}</incidenceAngle></geolocationGridPoint>"
        for (row, column), (x, y) in zip(corners, places)
    )
    blocks = "".join(
        f"<noiseAzimuthVector><firstAzimuthLine>0</firstAzimuthLine><firstRangeSample>{left}</firstRangeSample>"
        f"<lastAzimuthLine>{height - 1}</lastAzimuthLine><lastRangeSample>{right}</lastRangeSample><line>0 {height}"
        f"</line><noiseAzimuthLut>{_words(azimuth_noise(np.array([0, height]), left, width))}</noiseAzimuthLut>"
        "</noiseAzimuthVector>"
        for left, right in ((0, width // 2 - 1), (width // 2, width - 1))
    )
    if old_noise:
        noise_text = _vectors("noiseVector", "noiseLut", range_noise, shape)
    else:
        noise_text = _vectors("noiseRangeVector", "noiseRangeLut", range_noise, shape)
        noise_text += f"<noiseAzimuthVectorList>{blocks}</noiseAzimuthVectorList>"
    calibration = _vectors("calibrationVector", "sigmaNought", amplitude, shape, "<gamma>1</gamma>")
    processing = f"<thermalNoiseCorrectionPerformed>{str(denoised).lower()}</thermalNoiseCorrectionPerformed>"
    for number, (channel, power) in enumerate(powers.items(), 1):
        stem = f"s1a-iw-grd-{channel.lower()}-{date}t052623-{date}t052648-032929-03d069-00{number}"
        numbers = np.sqrt(power * amplitude(rows, columns) ** 2.0 + noise * (not denoised)).round() * (power != 0)
        profile = {"dtype": "uint16", "transform": None, "gcps": gcps, "tiled": False}
        files.write_tiff(safe / f"measurement/{stem}.tiff", {channel: numbers}, named=False, **profile)
        (safe / f"annotation/{stem}.xml").write_text(
            f"<product>{processing}<geolocationGrid>{points}</geolocationGrid></product>"
        )
        (safe / f"annotation/calibration/calibration-{stem}.xml").write_text(
            f"<calibration>{calibration}</calibration>"
        )
        (safe / f"annotation/calibration/noise-{stem}.xml").write_text(f"<noise>{noise_text}</noise>")
    return safe


def zipped(folder, archive):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as opened:
        for file in sorted(folder.rglob("*")):
            if file.is_file():
                opened.write(file, file.relative_to(folder.parent))
    return archive


def real_product(data_folder, code, folder):
    """Real annotation, unpacked. Its images are blank until `write_pixels` fills some of them."""
    shutil.unpack_archive(next((data_folder / "formats/sentinel1-grd-annotation").glob(f"*_{code}.*")), folder)
    safe = next(folder.glob(f"*_{code}*"))
    (safe / "measurement").mkdir(exist_ok=True)
    for header in (safe / "annotation").glob("*.xml"):
        root = ElementTree.parse(header)
        height, width = (int(root.findtext(f".//numberOf{side}")) for side in ("Lines", "Samples"))
        gcps = [GroundControlPoint(*point[:5]) for point in geolocation(safe)]
        profile = {"count": 1, "dtype": "uint16", "crs": "EPSG:4326", "gcps": gcps, "tiled": True, "sparse_ok": True}
        rasterio.open(safe / f"measurement/{header.stem}.tiff", "w", "GTiff", width, height, **profile).close()
    return safe


def geolocation(safe):
    """For each point of the annotation: its row, column, longitude, latitude, height, time and slant range time."""
    points = []
    for point in ElementTree.parse(next((safe / "annotation").glob("*.xml"))).iterfind(".//geolocationGridPoint"):
        numbers = [float(point.findtext(name)) for name in ("line", "pixel", "longitude", "latitude", "height")]
        hours, minutes, seconds = map(float, point.findtext("azimuthTime")[11:].split(":"))
        points.append([*numbers, hours * 3600 + minutes * 60 + seconds, float(point.findtext("slantRangeTime"))])
    return np.array(points)


def write_pixels(safe, top, left, numbers):
    for image in (safe / "measurement").iterdir():
        with rasterio.open(image, "r+") as raster:
            window = (top, top + numbers.shape[0]), (left, left + numbers.shape[1])
            raster.write(
                (numbers / (3 if "-vh" in image.name or "-hv" in image.name else 1)).astype("u2"), 1, window=window
            )
