"""Ranking the methods from label rasters and saved models."""

import csv
from pathlib import Path

import label_files
import numpy as np
import pytest
import toy_scenes as toy

EVERYTHING = 10  # four methods, three baselines, and three uses of the labels
CODES = 1, 2, 3, 4


@pytest.fixture
def ranking(run, pair):
    def ranking(**parameters):
        table = run("compare", TARGET_RASTER=pair.target, TABLE="TEMPORARY_OUTPUT", **parameters)["TABLE"]
        rows = csv.DictReader(Path(table).read_text().splitlines())
        return {row["method"]: float(row["balanced accuracy"]) for row in rows}

    return ranking


@pytest.fixture
def truth(tmp_path):
    return label_files.write_codes(tmp_path / "truth.tif", (toy.TRUTH + 1).astype("u1"))


@pytest.fixture
def squares(tmp_path):
    return toy.write_geojson(tmp_path / "squares.geojson", toy.squares(CODES))


def test_a_source_map_that_covers_the_target_leaves_the_reference_to_test_on(ranking, truth, squares):
    scores = ranking(TARGET_POLYGONS=squares, SOURCE_LABELS=truth, REFERENCE_RASTER=truth)
    assert len(scores) == EVERYTHING and min(scores.values()) > 0.8


def test_the_scores_follow_the_reference(ranking, squares, tmp_path):
    two_swapped = label_files.write_codes(tmp_path / "wrong.tif", np.array([2, 1, 3, 4], "u1")[toy.TRUTH])
    scores = ranking(TARGET_POLYGONS=squares, REFERENCE_RASTER=two_swapped)
    assert list(scores.values()) == pytest.approx([0.5] * 7, abs=0.08)


def test_a_saved_model_is_the_source_of_those_that_can_use_one(run, ranking, pair):
    source = {"TARGET_RASTER": pair.source, "TARGET_POLYGONS": pair.inputs["SOURCE_POLYGONS"]}
    given = {"SOURCE_MODELS": [run("train", **source, MODEL="TEMPORARY_OUTPUT")["MODEL"]], "REFERENCE": pair.reference}
    scores = ranking(TARGET_POLYGONS=pair.inputs["TARGET_POLYGONS"], **given)
    assert len(scores) == EVERYTHING and min(scores.values()) > 0.8
    alone = ranking(**given)
    assert set(alone) == {"lssvm", "fredholm", "fred-st", "svm-st", "dtmkl-f"} and alone["lssvm"] > 0.9


def test_specks_in_the_reference_count_by_their_area(ranking, squares, tmp_path):
    codes = (toy.TRUTH + 1).astype("u1")
    codes[::8, ::8] = codes[::8, ::8] % 4 + 1
    scores = ranking(TARGET_POLYGONS=squares, REFERENCE_RASTER=label_files.write_codes(tmp_path / "specks.tif", codes))
    assert scores["lssvm"] > 0.9
