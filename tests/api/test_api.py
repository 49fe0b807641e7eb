import label_files
import numpy as np
import pytest
import rasterio
import toy_scenes as toy
from osgeo import gdal

import polsar_transfer as polsar


@pytest.fixture(scope="module")
def model(pair):
    return polsar.train(pair.target, toy.squares(), method="wishart")


def test_a_path_in_any_crs_gives_the_model_of_its_features(pair, model, tmp_path):
    path = tmp_path / "polygons.shp"
    gdal.VectorTranslate(str(path), pair.inputs["TARGET_POLYGONS"], dstSRS="EPSG:32631")
    from_path = polsar.train(pair.target, path, method="wishart", target_field="CLASS")
    assert np.array_equal(polsar.classify_array(pair.target, from_path), polsar.classify_array(pair.target, model))
    with pytest.raises(polsar.InputError, match="also an input"):
        polsar.train(pair.target, path, report=path.with_suffix(".dbf"))


def test_labels_as_a_path_a_dataset_or_an_array_agree(pair, tmp_path):
    codes = np.ma.masked_equal(toy.TRUTH.astype("u1"), 3)
    path = label_files.write_codes(tmp_path / "labels.tif", codes.filled(255))
    with rasterio.open(path) as dataset:
        models = [
            polsar.train(pair.target, target_labels=labels, method="wishart") for labels in (path, dataset, codes)
        ]
    first, *others = (polsar.classify_array(pair.target, model) for model in models)
    assert np.mean(first == codes) > 0.9 and all(np.array_equal(first, other) for other in others)


def test_a_written_map_is_assessed(pair, model, tmp_path):
    polsar.save_model(model, tmp_path / "model.json")
    polsar.classify(pair.target, tmp_path / "model.json", tmp_path / "map.tif")
    found = polsar.assess(tmp_path / "map.tif", pair.reference, errors=tmp_path / "errors.tif")
    expected = toy.accuracy(toy.read(tmp_path / "map.tif"))
    assert found.confusion.overall == pytest.approx(expected) == np.mean(toy.read(tmp_path / "errors.tif") == 0)


def test_any_type_of_number_will_do(pair, model):
    odd = polsar.train(pair.target, toy.squares(), method="wishart", window=5.0, seed=np.int8(0), classes="auto")
    options = {"smoothing": np.int64(9), "min_confidence": np.float32(0), "threads": 2.0, "hints": {"units": "auto"}}
    expected = polsar.classify_array(pair.target, model, smoothing=9)
    assert np.array_equal(polsar.classify_array(pair.target, odd, **options), expected)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"seed": -1}, "seed is -1"),
        ({"seed": "1"}, "seed is '1'"),
        ({"window": 4.5}, "window is 4.5"),
        ({"window": float("nan")}, "window is nan"),
        ({"threads": -2}, "threads is -2"),
        ({"method": ["lssvm"]}, "name of a choice"),
        ({"windows": 5}, "Unknown keyword 'windows'"),
        ({"target_hints": {"unit": "db"}}, "Unknown keyword 'unit'"),
        ({"target": np.ones((9, 5, 5))}, "not a scene"),
        ({"target_polygons": "absent.gpkg"}, "Cannot read absent.gpkg"),
        ({"target_polygons": [1, 2]}, "not GeoJSON"),
        ({"target_field": "kind"}, r"no field 'kind'.*\(class\)"),
        ({"source_labels": np.ones((3, 3))}, "shape of its scene"),
        ({"source_models": [5]}, "not a model"),
        ({"source_models": "absent.json"}, "Cannot read the model"),
    ],
)
def test_bad_arguments_of_train_are_named(pair, keywords, message):
    with pytest.raises(polsar.InputError, match=message):
        polsar.train(**{"target": pair.target, "target_polygons": toy.squares()} | keywords)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"smoothing": 2.5}, "smoothing is 2.5"),
        ({"min_confidence": "high"}, "min_confidence is 'high'"),
        ({"extent": (1, 2, 3)}, "four numbers"),
        ({"output": None}, "give the name of a file"),
        ({"scores": True}, "give the name of a file"),
    ],
)
def test_bad_arguments_of_classify_are_named(pair, model, tmp_path, keywords, message):
    with pytest.raises(polsar.InputError, match=message):
        polsar.classify(pair.target, model, **{"output": tmp_path / "map.tif"} | keywords)
