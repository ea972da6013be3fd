"""Missing-value codes are refused with a remedy that works, and valid values are not."""

import ast
import importlib
import io
import pkgutil
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support.cases import read_real_data
from support.reading import read_panel, reload_series

from dcvar.data import read_series
from dcvar.data.columns import read_columns
from dcvar.data.missing_codes import find_missing_codes
from dcvar.errors import DataError
from dcvar.measurement.scale import ResponseScale
from dcvar.selection.items import ItemTable, read_items

NAMES = ["sad", "tense"]
LABELS = {1: "not at all", 2: "a little", 3: "somewhat", 4: "much", 5: "very much"}
INDICATORS = {"negative": ["sad", "tense"], "positive": ["calm", "happy"]}


def make_noise(row_count=150):
    return pd.DataFrame(np.random.default_rng(7).normal(size=(row_count, 2)), columns=NAMES)


def make_ratings(maximum=5, names=NAMES):
    return pd.DataFrame(np.random.default_rng(7).integers(1, maximum + 1, (150, len(names))), columns=names)


def insert_code(table, code, step=15):
    table = table.copy()
    table.iloc[::step] = code
    return table


def round_trip_stata(table, labels):
    buffer = io.BytesIO()
    table.astype("int16").to_stata(buffer, write_index=False, value_labels=dict.fromkeys(NAMES, labels))
    buffer.seek(0)
    return pd.read_stata(buffer)


def get_suggested_na_values(read):
    """The `na_values` that the error suggests if the codes are missing values, and if they are valid."""
    with pytest.raises(DataError) as error:
        read()
    suggestions = re.findall(r"pass na_values=(.*?[\]}])(?:\. If|, or)", str(error.value))
    return [ast.literal_eval(text) for text in suggestions]


CODED_TABLES = {
    "known": (lambda: insert_code(make_noise(), -99, step=50), -99),
    "unlisted": (lambda: insert_code(make_ratings(), 66), 66),
    "past the scale's end": (lambda: insert_code(make_ratings(7), 9), 9),
    "negative": (lambda: insert_code(make_ratings(11) - 1, -1), -1),
    "text": (lambda: insert_code(make_ratings(), -99).astype(str), -99),
    "single precision": (lambda: insert_code(make_noise(), -999.9).astype("float32"), -999.9),
    "Stata label": (
        lambda: round_trip_stata(insert_code(make_ratings(), 99), LABELS | {99: "Don't know"}),
        "Don't know",
    ),
    "Stata number among labels": (lambda: round_trip_stata(insert_code(make_ratings(), 99), LABELS), 99),
    "last category": (
        lambda: insert_code(make_ratings(), -99).astype(pd.CategoricalDtype([1, 2, 3, 4, 5, -99], True)),
        -99,
    ),
}
coded_tables = pytest.mark.parametrize(("make_table", "code"), CODED_TABLES.values(), ids=CODED_TABLES)


@coded_tables
def test_a_code_is_refused_with_its_value_and_rows(make_table, code):
    with pytest.raises(DataError, match=f"'sad'.*{re.escape(str(code))}.* (row|position) 0.*na_values="):
        read_series(make_table())


@coded_tables
def test_the_suggested_na_values_masks_exactly_the_coded_rows(make_table, code):
    table = make_table()
    if_missing, _ = get_suggested_na_values(lambda: read_series(table))
    assert if_missing == [code]
    assert_array_equal(np.isnan(read_series(table, na_values=if_missing).values), table == table.iloc[0, 0])


@coded_tables
def test_the_suggestion_for_valid_values_keeps_every_row(make_table, code):
    table = make_table()
    _, if_valid = get_suggested_na_values(lambda: read_series(table))
    assert np.isfinite(read_series(table, na_values=if_valid).values).all()


def test_an_empty_list_accepts_every_value():
    table = insert_code(make_ratings(), -99)
    assert_array_equal(read_series(table, na_values=[]).values, table)


def test_declaring_one_code_does_not_accept_another():
    table = insert_code(insert_code(make_ratings(), -98, step=7), -99)
    assert get_suggested_na_values(lambda: read_series(table, na_values=-99))[0] == [-99, -98]


def test_the_suggestion_spares_a_column_in_which_the_code_is_valid():
    table = insert_code(make_ratings(7), 9).assign(tense=np.random.default_rng(1).permutation(150) % 101)
    assert get_suggested_na_values(lambda: read_series(table))[0] == {"sad": [9]}


def test_times_are_not_masked_and_the_users_table_is_unchanged():
    table = insert_code(make_ratings(7), 9).assign(time=np.arange(150))
    original = table.copy()
    assert_array_equal(read_series(table, na_values=[9]).labels["time"], np.arange(150))
    pd.testing.assert_frame_equal(table, original)


def test_a_declared_word_among_numbers_is_missing():
    table = insert_code(make_ratings().astype(object), " refused ")
    assert np.isnan(read_series(table, na_values="refused").values).sum() == 20


@pytest.mark.parametrize(("na_values", "message"), [({"sda": [9]}, "Did you mean 'sad'"), (False, "numbers or labels")])
def test_a_malformed_na_values_is_refused(na_values, message):
    with pytest.raises(DataError, match=message):
        read_series(make_ratings(), na_values=na_values)


def test_a_declared_label_is_no_level_of_the_scale():
    table = round_trip_stata(insert_code(make_ratings(), 99), LABELS | {99: "Don't know"})
    assert_array_equal(read_series(table, na_values=["Don't know"]).get_declared_levels(0), [1, 2, 3, 4, 5])


def test_an_unused_nonresponse_category_is_no_level_of_the_scale():
    dtype = pd.CategoricalDtype(["Refused", *LABELS.values()], ordered=True)
    assert_array_equal(read_series(make_ratings().map(LABELS.get).astype(dtype)).values, make_ratings())


def test_dont_know_as_a_scales_midpoint_is_valid():
    labels = {1: "no", 2: "don't know", 3: "yes"}
    assert_array_equal(read_series(round_trip_stata(make_ratings(3), labels)).values, make_ratings(3))


@pytest.mark.parametrize("labels", [{0: "not at all", 6: "very much"}, {3: "neutral"}, {0: "no", 1: "hardly"}])
def test_a_partly_labelled_categorical_keeps_its_numbers(labels):
    table = (make_ratings(7) - 1).replace(4, 5)
    assert_array_equal(read_series(round_trip_stata(table, labels)).values, table)


def test_labels_on_a_sparse_slider_are_refused_as_their_numbers_are_unknown():
    table = round_trip_stata(insert_code(make_ratings(90) + 9, 0), {0: "not at all"})
    with pytest.raises(DataError, match=r"'not at all'.*convert_categoricals=False"):
        read_series(table)


SCALES = {
    "0-4": (0, 4, [-2, 8, 9]),
    "1-5": (1, 5, [-1, 7, 8, 9]),
    "1-7": (1, 7, [-1, 9]),
    "0-10": (0, 10, [-1, -2, 12]),
    "-3 to 3": (-3, 3, [9]),
    "0-100": (0, 100, [-2, 101, 110]),
}


@pytest.mark.parametrize(("low", "high", "near_codes"), SCALES.values(), ids=SCALES)
def test_any_code_on_any_scale_is_detected(low, high, near_codes):
    rng = np.random.default_rng(0)
    distant_codes = (rng.choice([-1, 1], 30) * rng.integers(4 * high, 1000, 30)).tolist()
    for code in [*near_codes, -9, -99, 999, 9998, *distant_codes]:
        valid = rng.integers(low, high + 1, rng.integers(400, 2000))
        column = np.append(valid, np.full(rng.integers(10, 400), code)).astype(float)
        assert find_missing_codes(column) == [code]


@pytest.mark.parametrize("codes", [[8, 9], [97, 98, 99], [-2, -1], [-55, 66], [55, 66, 555], [-99, 9]])
def test_several_codes_do_not_mask_each_other(codes):
    assert find_missing_codes(np.append(make_ratings()["sad"], codes * 10).astype(float)) == codes


def test_a_known_code_within_the_range_is_detected_by_its_frequency():
    reaction_times = np.random.default_rng(0).lognormal(6.7, 0.5, 200).round()
    assert find_missing_codes(np.append(reaction_times, [999] * 12)) == [999]


def draw_rating(rng, size, low, high):
    latent = rng.normal(rng.uniform(low, high), rng.uniform(0.12, 0.3) * (high - low), size)
    return latent.round().clip(low, high)


VALID_COLUMNS = {
    "1-5": lambda rng, size: draw_rating(rng, size, 1, 5),
    "1-7": lambda rng, size: draw_rating(rng, size, 1, 7),
    "0-10": lambda rng, size: draw_rating(rng, size, 0, 10),
    "bipolar": lambda rng, size: draw_rating(rng, size, -3, 3),
    "slider": lambda rng, size: draw_rating(rng, size, 0, 100),
    "rare end categories": lambda rng, size: np.ceil(rng.exponential(rng.uniform(0.4, 1.5), size)).clip(1, 7),
    "counts": lambda rng, size: rng.poisson(rng.uniform(0.3, 12), size),
    "overdispersed counts": lambda rng, size: rng.negative_binomial(0.7, rng.uniform(0.05, 0.6), size),
    "rounded heavy tails": lambda rng, size: (rng.choice([1, 2, 5, 20]) * rng.standard_t(3, size)).round(),
    "zero-inflated slider": lambda rng, size: (
        rng.exponential(rng.uniform(3, 40), size).round().clip(0, 100) * (rng.random(size) < 0.4)
    ),
    "floor": lambda rng, size: rng.normal(size=size).clip(rng.choice([-2, -1, 0])),
    "ceiling": lambda rng, size: rng.lognormal(size=size).clip(0, rng.choice([3, 5, 10, 20])),
    "heaped minutes": lambda rng, size: 15 * np.ceil(rng.lognormal(3, 0.8, size) / 15),
}


@pytest.mark.parametrize("draw_column", VALID_COLUMNS.values(), ids=VALID_COLUMNS)
def test_under_one_percent_of_valid_columns_are_refused(draw_column):
    rng = np.random.default_rng(0)
    columns = [draw_column(rng, size).astype(float) for size in [12, 40, 150, 1000] * 100]
    assert np.mean([bool(find_missing_codes(column)) for column in columns]) < 0.01


def find_refused_columns(table):
    refusals = []
    for name in table.select_dtypes("number"):
        try:
            read_columns(table, [name])
        except DataError as error:
            refusals.append(str(error))
    return refusals


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("package", "minimum_count"), [("arch.data", 8), ("statsmodels.datasets", 25)])
def test_no_column_of_a_packaged_data_set_is_refused(package, minimum_count):
    entries = pkgutil.iter_modules(importlib.import_module(package).__path__)
    names = [entry.name for entry in entries if entry.ispkg and entry.name != "tests"]
    modules = [importlib.import_module(f"{package}.{name}") for name in names]
    tables = [module.load() if package == "arch.data" else module.load_pandas().data for module in modules]
    assert len(tables) >= minimum_count
    assert [refusal for table in tables for refusal in find_refused_columns(table)] == []


PANELS = ["esm_bringmann2013", "esm_fried2021", "esm_rowland2020"]
SINGLE_TABLES = [
    "esm_kossakowski",
    "esm_kossakowski_phase",
    "house_fukumoto_approx",
    "qqq_2020_2022",
    "spy_tlt_2002_2025",
]


@pytest.mark.parametrize("name", PANELS + SINGLE_TABLES)
def test_no_column_of_a_real_table_is_refused(name):
    assert find_refused_columns(read_real_data(f"{name}.csv")) == []


@pytest.mark.parametrize("name", PANELS)
def test_no_column_of_one_person_in_a_real_panel_is_refused(name):
    table = read_real_data(f"{name}.csv")
    people = table.select_dtypes("number").astype(float).groupby(table.iloc[:, 0])
    assert not any(find_missing_codes(column) for _, rows in people for column in rows.to_numpy().T)


@pytest.fixture
def coded_covariate():
    return make_noise().assign(sleep=insert_code(make_ratings(7), -99, step=50)["tense"])


@pytest.mark.parametrize("keyword", ["covariates", "mean_covariates"])
def test_a_code_in_a_covariate_is_refused_until_declared(coded_covariate, keyword):
    if_missing, _ = get_suggested_na_values(lambda: read_series(coded_covariate, **{keyword: "sleep"}))
    series = read_series(coded_covariate, na_values=if_missing, **{keyword: "sleep"})
    assert_array_equal(np.flatnonzero(~getattr(series, keyword).is_complete), [0, 50, 100])


def test_one_extreme_day_of_a_daily_covariate_is_valid():
    sleep = np.repeat(np.append(np.arange(29) % 4 + 5, 14), 5)
    series = read_series(make_noise().assign(sleep=sleep), mean_covariates="sleep")
    assert_array_equal(series.mean_covariates.raw[:, 0], sleep)


def test_a_code_in_a_panel_is_refused_until_declared():
    table = insert_code(make_ratings(7), 9).assign(id=np.arange(150) // 15, time=np.arange(150) % 15)
    if_missing, _ = get_suggested_na_values(lambda: read_panel(table, NAMES, "id"))
    panel, _ = read_panel(table, NAMES, "id", na_values=if_missing)
    assert (len(panel.unit_ids), np.nanmax(panel.values)) == (10, 7)


@pytest.mark.filterwarnings("ignore:Left out")
def test_a_code_in_a_predictor_is_refused_until_declared():
    table = make_noise().assign(id=np.arange(150) // 15, group=np.repeat([0] * 5 + [1] * 4 + [-99], 15))
    if_missing, _ = get_suggested_na_values(lambda: read_panel(table, NAMES, "id", "group"))
    _, notes = read_panel(table, NAMES, "id", "group", na_values=if_missing)
    assert notes == ["Left out, as a predictor is missing: person 9."]


@pytest.fixture
def coded_items():
    items = make_ratings(4, [*NAMES, "calm", "happy"])
    return insert_code(items.add(np.random.default_rng(1).integers(0, 4, 150), axis=0), 9)


def test_a_code_in_an_item_is_refused(coded_items):
    assert get_suggested_na_values(lambda: ItemTable(coded_items, INDICATORS, {}))[0] == [9]


def test_later_items_reuse_the_saved_na_values(coded_items):
    options = {"na_values": [9]}
    items = ItemTable(coded_items[:100], INDICATORS, options)
    series, _ = read_items(items, (ResponseScale(),) * coded_items.shape[1], None, None, "auto", options)
    assert_array_equal(reload_series(series).append_table(coded_items[100:]).responses, coded_items.replace(9, np.nan))


@coded_tables
def test_later_rows_reuse_the_saved_na_values(make_table, code):
    table = make_table()
    extended = reload_series(read_series(table[:90], na_values=[code])).append_table(table[90:])
    assert_array_equal(extended.values, read_series(table, na_values=[code]).values)


def test_later_covariates_reuse_the_saved_na_values(coded_covariate):
    series = reload_series(read_series(coded_covariate[:90], mean_covariates="sleep", na_values=[-99]))
    assert not series.append_table(coded_covariate[90:]).mean_covariates.is_complete[100]


@pytest.mark.parametrize("name", ["sad", "sleep"])
def test_a_new_code_in_later_rows_is_refused(name):
    table = make_noise().assign(sleep=make_ratings()["tense"])
    series = read_series(table[:149], mean_covariates="sleep")
    with pytest.raises(DataError, match=f"new rows, column '{name}'.*-99"):
        series.append_table(table[149:].assign(**{name: -99}))


def test_a_code_in_a_forecasts_covariates_is_refused():
    series = read_series(make_noise().assign(sleep=make_ratings()["tense"]), mean_covariates="sleep")
    with pytest.raises(DataError, match=r"'sleep'.*-99"):
        series.append_future_rows(2, {"sleep": [3, -99]})


def test_later_rows_are_all_valid_after_an_empty_list():
    series = reload_series(read_series(make_noise()[:100], na_values=[]))
    assert series.append_table(insert_code(make_noise()[100:], -99)).values[100, 0] == -99
