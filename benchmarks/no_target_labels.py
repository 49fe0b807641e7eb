"""Mean F1 with no target polygon, on crops that do not overlap the source, as they are and miscalibrated."""

from __future__ import annotations

import numpy as np

from polsar_transfer.core.mapping.classify import fitted_scene
from polsar_transfer.core.polsar.bases import PAULI, plane_map
from polsar_transfer.core.training.task import Inputs

from .common import QUIET, arguments, fit, mean_f1, on_reference, print_header, print_row, real_scene, scene_of, traced

CROPS = {
    "Flevoland, north to south": ("flevoland", np.s_[:420], np.s_[420:]),
    "Flevoland, east to west": ("flevoland", np.s_[:, 480:], np.s_[:, :480]),
    "Flevoland, to the lake (mostly water)": ("flevoland", np.s_[220:], np.s_[:220, 880:]),
    "San Francisco, west to east": ("san-francisco", np.s_[:, :400], np.s_[:, 400:]),
    "San Francisco, north to south": ("san-francisco", np.s_[:560], np.s_[560:]),
    "San Francisco, to the bay (mostly water)": ("san-francisco", np.s_[:, :600], np.s_[:330, 600:]),
}
GAINS = [1, 1, 1], [0.7, 0.6, 0.8 * np.exp(-0.6j)]  # of HH, HV and VV


def main() -> None:
    folder = arguments(__doc__).parse_args().folder
    print_header("", "plain", "adapted", "drift", "miscalibrated: plain", "adapted", "drift")
    for name, (scene_name, here, there) in CROPS.items():
        planes, labels = real_scene(folder, scene_name)
        source = scene_of(planes[(slice(None), *np.index_exp[here])])
        polygons = traced(labels[here], source.grid)
        reference = labels[there] * np.isin(labels[there], labels[here])
        plain, cells = fit(Inputs(source, polygons)), []
        for gains in GAINS:
            change = plane_map(PAULI @ np.diag(gains) @ np.linalg.inv(PAULI))
            target = scene_of(np.tensordot(change, planes[(slice(None), *np.index_exp[there])], 1))
            adapted = fit(Inputs(target, None, source, polygons))
            cells += [
                mean_f1(on_reference(m, target, reference).codes, reference[reference > 0]) for m in (plain, adapted)
            ]
            cells.append(f"{fitted_scene(plain, target, None, QUIET)[1]:.2f}")
        print_row(name, *cells)


if __name__ == "__main__":
    main()
