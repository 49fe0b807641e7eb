"""One small scene, and what reading it must give."""

import numpy as np
import product_files as files

from polsar_transfer.core.polsar.modes import QUAD, Mode
from polsar_transfer.core.scene.opening import open_scene

C3 = files.random_c3(0)
CHANNELS = files.random_channels(1)
LAYOUTS = files.QUAD_LAYOUTS | files.SINGLE_LOOK_LAYOUTS | files.DUAL_LAYOUTS | files.INTENSITY_LAYOUTS


def expected_planes(c3, basis=files.TO_PAULI):
    matrices = basis @ c3 @ basis.conj().T
    bands = files.real_bands(matrices, "M")
    return np.stack([bands[name] for name in sorted(bands, key=lambda name: "_" in name)])


def written(name, folder):
    """The arguments that open a product, its mode and its planes."""
    if name in files.SINGLE_LOOK_LAYOUTS:
        return LAYOUTS[name](folder, CHANNELS), Mode(QUAD), expected_planes(files.covariance(CHANNELS))
    arguments = LAYOUTS[name](folder, C3)
    if name in files.QUAD_LAYOUTS:
        return arguments, Mode(QUAD), expected_planes(C3)
    mode = Mode(("VV", "VH"), name in files.DUAL_LAYOUTS)
    return arguments, mode, expected_planes(C3, files.TO_VV_VH)[: mode.planes]


def read_all(source, **arguments):
    with open_scene(source, **arguments) as scene:
        return scene.read(scene.grid.window)


def assert_close(actual, expected, tolerance=1e-5):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())
