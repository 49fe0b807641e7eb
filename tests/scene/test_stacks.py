"""The members of a stack are in order of date, and two stacks are paired by time of year."""

from datetime import date, timedelta

import field_scenes as fields
import numpy as np
import product_files as files
import pytest

import polsar_transfer as polsar
from polsar_transfer.core.errors import InputError
from polsar_transfer.core.polsar.modes import shared_mode
from polsar_transfer.core.scene.scene import array_scene

SPECKLE = np.random.default_rng(0).gamma(5, 0.02, (4, 5))


def stack(members, order=None):
    """Member n has the gain n + 1."""
    order = range(len(members)) if order is None else order
    return array_scene(
        {f"Sigma0_{c}_{members[n]}": SPECKLE * (n + 1) / low for n in order for c, low in (("VV", 1), ("VH", 5))}
    )


def members_read(scene):
    return (scene.read(scene.grid.window)[0][::2, 0, 0] / SPECKLE[0, 0] - 1).round().tolist()


@pytest.mark.parametrize(
    "members",
    [
        ["S1A_IW_20200609T052623", "S1B_IW_20200703T052541", "S1A_IW_20200727T052626"],
        ["sec1_30Dec2019", "ref_11Jan2020", "sec2_04Feb2020"],
        ["09-06-2016", "03-07-2016", "27-07-2016"],
        ["12-27-2015", "06-09-2016", "07-03-2016"],
        ["9.6.2016", "3.7.2016", "1.1.2017"],
        ["09062016", "03072016", "27072016"],
        ["b_2019-12-30", "a_2020-01-11", "c_2020-2-4"],
        ["z_20191230", "11Jan2020", "2020-02-04"],
        ["b_201912", "a_202001", "c_202002"],
        ["Dec2019", "January 2020", "Feb-2020"],
        ["b_2019364", "a_2020011", "c_2020035"],
        ["november", "dec", "jan"],
        ["may", "june", "july"],
        ["made_20240101_20191230", "made_20240101_20200111", "made_20240101_20200204"],
        ["b_2018", "a_2019", "c_2020"],
    ],
)
def test_dates_give_the_order(members):
    for order in ([0, 1, 2], [2, 0, 1], [1, 2, 0], [2, 1, 0]):
        assert members_read(stack(members, order)) == [0, 1, 2]


@pytest.mark.parametrize("members", [["ref", "sec1", "sec3"], ["before", "after"], ["L", "C", "P"], ["x", "20200101"]])
def test_without_dates_the_bands_give_the_order(members):
    assert members_read(stack(members)) == list(range(len(members)))


def test_bands_that_are_named_by_date_alone():
    scene = array_scene({"2020-07-03": SPECKLE * 2, "2020-06-09": SPECKLE}, None, "intensity", "VV", "power")
    assert scene.mode.days == (160, 184) and members_read(scene) == [0]


def series(first, step, count):
    return [f"{first + timedelta(step * number):%Y%m%d}" for number in range(count)]


@pytest.mark.parametrize(
    ("source", "target", "from_source", "from_target"),
    [
        (series(date(2019, 4, 3), 12, 8), series(date(2021, 4, 5), 36, 3), [0, 3, 6], [0, 1, 2]),
        (series(date(2019, 4, 3), 36, 3), series(date(2021, 4, 5), 24, 4), [0, 1, 2], [0, 1, 3]),
        (series(date(2019, 4, 1), 30, 3), series(date(2020, 1, 1), 61, 6), [0, 1, 2], [1, 2, 3]),
        (series(date(2019, 4, 1), 30, 4), series(date(2020, 5, 1), 30, 4), [1, 2, 3], [0, 1, 2]),
        (series(date(2019, 11, 1), 30, 5), series(date(2022, 1, 1), 30, 2), [2, 3], [0, 1]),
        (series(date(2018, 1, 1), 122, 6), series(date(2021, 1, 1), 183, 3)[::2], [0, 3], [0, 1]),
        # Before and after two floods.
        (series(date(2019, 6, 1), 12, 2), series(date(2020, 6, 14), 12, 2), [0, 1], [0, 1]),
        (series(date(2019, 6, 1), 12, 2), series(date(2020, 12, 1), 12, 2), [0, 1], [0, 1]),
    ],
)
def test_pairing_by_time_of_year(source, target, from_source, from_target):
    source, target = stack(source), stack(target)
    mode = shared_mode(source.mode, target.mode)
    assert (members_read(source.reduced(mode)), members_read(target.reduced(mode))) == (from_source, from_target)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (series(date(2019, 11, 1), 12, 4), "same season"),
        (["a", "b"], "dates in the band names"),
        (["20190610"], "stack of 3"),
    ],
)
def test_stacks_that_cannot_be_paired(source, message):
    with pytest.raises(InputError, match=message):
        shared_mode(stack(source).mode, stack(series(date(2020, 6, 1), 12, 3)).mode)


def test_a_saved_models_missing_dates_are_interpolated():
    scene = stack(series(date(2019, 4, 1), 60, 3)).reduced(stack(series(date(2021, 4, 1), 20, 8)).mode)
    gains = scene.read(scene.grid.window)[0][::2, 0, 0] / SPECKLE[0, 0]
    assert gains == pytest.approx([1, 4 / 3, 5 / 3, 2, 7 / 3, 8 / 3, 3, 3])


def season(path, layout, days, year, channels):
    """Four crops that differ only in when they are brightest."""
    bands = {}
    for day in days:
        levels = -14 + 7 * np.exp(-(((day - np.array([110, 160, 210, 260])) / 35) ** 2))
        values = fields.decibels(layout, day, np.column_stack([levels, levels - 7]))
        bands |= {f"{name}_{date(year, 1, 1) + timedelta(day)}": values[name] for name in channels}
    return files.write_tiff(path, bands)


@pytest.mark.parametrize("channels", [("VV", "VH"), ("VH",)])
def test_unequal_stacks_transfer_and_a_saved_model_meets_a_third(tmp_path, channels):
    layouts = [fields.layout(seed) for seed in range(3)]
    source = season(tmp_path / "source.tif", layouts[0], range(70, 300, 24), 2019, channels)
    target = season(tmp_path / "target.tif", layouts[1], range(110, 270, 50), 2020, channels)
    polsar.save_model(polsar.train(target, None, source, fields.polygons(layouts[0], 6)), tmp_path / "model.json")
    model = polsar.load_model(tmp_path / "model.json")
    assert fields.accuracy(polsar.classify_array(target, model), layouts[1]) > 0.93
    third = season(tmp_path / "third.tif", layouts[2], range(10, 330, 17), 2023, channels)
    assert fields.accuracy(polsar.classify_array(third, model), layouts[2]) > 0.93
    with pytest.raises(InputError, match=r"needs a date within 45 days of each .* 18 Sep"):
        polsar.classify_array(season(tmp_path / "spring.tif", layouts[2], (90, 110, 130), 2023, channels), model)
