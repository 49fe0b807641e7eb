import numpy as np
import product_files as files
import pytest
import rasterio
from rasterio.enums import ColorInterp

from polsar_transfer.core.io.grid import Grid
from polsar_transfer.core.io.products import open_scene
from polsar_transfer.core.io.scene import array_scene
from polsar_transfer.core.io.window import Window
from polsar_transfer.core.pauli import pauli_preview, write_pauli
from polsar_transfer.core.polsar.modes import Mode


def stripes():
    """From left to right: dihedrals, cross-pol scatterers, trihedrals and fill."""
    scatterers = np.array([[1, 0, -1], [0, 1, 0], [1, 0, 1], [np.nan] * 3])
    channels = 10 * scatterers.repeat(80, axis=0) + files.random_channels(0, (270, 320))
    return array_scene(files.three_channels(channels), Grid(270, 320, files.TRANSFORM))


def assert_pauli(picture):
    """`picture` is (rows, columns, 4)."""
    colours = np.array([stripe.mean(axis=(0, 1)) for stripe in np.split(picture, 4, axis=1)])
    assert np.array_equal(colours[:3, :3] > 200, np.eye(3))
    assert colours[:, 3].tolist() == [255, 255, 255, 0]


def test_each_mechanism_has_its_colour_and_fill_is_transparent(tmp_path):
    with rasterio.open(write_pauli(stripes(), tmp_path / "pauli.tif")) as raster:
        assert raster.colorinterp == (ColorInterp.red, ColorInterp.green, ColorInterp.blue, ColorInterp.alpha)
        assert raster.transform.to_gdal() == files.TRANSFORM
        picture = np.moveaxis(raster.read(), 0, -1)
    assert_pauli(picture)
    assert (picture[:, :240, :3] == 0).mean() == pytest.approx(0.02, abs=0.005)


@pytest.mark.parametrize(("side", "shape"), [(999, (270, 320)), (160, (135, 160)), (32, (27, 32))])
def test_preview(side, shape):
    picture = pauli_preview(stripes(), side)
    assert picture.shape == (*shape, 4) and picture.dtype == np.uint8
    assert_pauli(picture)


def test_preview_of_a_compressed_file(tmp_path):
    bands = dict(zip(("HH", "HV", "VV"), stripes().read_channels(Window(0, 0, 270, 320))[0]))
    with open_scene(files.write_tiff(tmp_path / "scene.tif", bands, compress="packbits")) as scene:
        assert scene.block_rows == 256
        assert_pauli(pauli_preview(scene, 32))


def test_dual_pol_shows_both_channels_and_their_ratio():
    picture = pauli_preview(stripes().reduced(Mode(("HH", "HV"), False)), 4)[0]
    assert (picture[:2, :3] > 200).tolist() == [[True, False, True], [False, True, False]]


def test_a_scene_of_fill_is_transparent():
    assert not pauli_preview(array_scene(files.t3_bands(np.zeros((5, 5, 3, 3)))), 5).any()
