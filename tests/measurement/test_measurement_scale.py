"""The response scale that is inferred from a column's values."""

import numpy as np
import pandas as pd
import pytest
from support.cases import read_real_data
from support.reading import reload_series

import dcvar as dv
from dcvar.data import read_series
from dcvar.measurement.scale import ResponseScale, read_scale
from dcvar.selection.observations import resolve_measurement

X, OTHER = np.random.default_rng(1).standard_normal((2, 300))
RATING = np.clip(np.round(X + 3), 1, 5)
LABELS = ["never", "rarely", "sometimes", "often", "always", "constantly"]


def infer_scale(column, measurement="auto", limits=None):
    series = read_series(pd.DataFrame({"a": column, "b": OTHER[: len(column)]}))
    return resolve_measurement(series, measurement, limits)[0].scales[0]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (X, "continuous"),
        (X[:8], "continuous"),
        (np.round(X, 1), "continuous"),
        (np.round(50 + 15 * X), "continuous"),
        (RATING, "ordinal (5 levels from 1 to 5)"),
        ([1, 2, 4, 5, 3, 3, 2, 6, 1], "ordinal (6 levels from 1 to 6)"),
        (np.where(RATING == 2, 1, RATING), "ordinal (5 levels from 1 to 5)"),
        (np.where(X > 1.9, np.nan, RATING), "ordinal (5 levels from 1 to 5)"),
        (np.round(RATING / 3, 2), "ordinal (5 levels from 0.33 to 1.67)"),
        (3**RATING, "ordinal (5 levels from 3 to 243)"),
        (np.log(RATING), "ordinal (5 levels from 0 to 1.60944)"),
        (np.where(OTHER > 0, RATING / 10, RATING * 0.1), "ordinal (5 levels from 0.1 to 0.5)"),
        (np.clip(np.round(3 * X), -7, 7) / 3, "continuous"),
        (np.where(OTHER > 0, 0, np.clip(np.round(3 * X), -6, 6)), "ordinal (13 levels from -6 to 6)"),
        (X > 0, "ordinal (2 levels from 0 to 1)"),
        (np.maximum(np.round(10 + 25 * X), 0), "censored at 0"),
        (np.minimum(X, 1), "censored at 1"),
        (np.clip(50 + 40 * X, 0, 100), "censored at 0 and 100"),
    ],
)
def test_the_rule_reads_a_column(column, expected):
    assert str(infer_scale(column)) == expected


@pytest.mark.parametrize("combine", [np.mean, np.sum])
@pytest.mark.parametrize(("center", "expected"), [(4, "continuous"), (1.5, "censored")])
def test_a_mean_or_a_sum_of_items_is_not_ordinal(combine, center, expected):
    errors = np.random.default_rng(2).normal(0, 0.7, (5, 300))
    assert infer_scale(combine(np.clip(np.round(center + X + errors), 1, 7), axis=0)).kind == expected


def test_bringmanns_mean_of_negative_items_is_censored_at_its_floor():
    table = read_real_data("esm_bringmann2013.csv").query("period == 0")
    values = table[["worry", "fearful", "sad"]].mean(axis=1, skipna=False).to_numpy()
    assert read_scale("negative", values, "auto", (None, None), np.empty(0)) == ResponseScale(floor=1)


def test_a_rating_that_imputed_values_make_continuous_gets_a_warning():
    with pytest.warns(dv.DataWarning, match="imputed"):
        infer_scale(np.where(np.arange(300) % 15, RATING, 3 + OTHER / 4))


def test_limits_add_the_unobserved_levels():
    assert infer_scale(RATING, limits=[(0, 7), None]).levels == tuple(range(8))


def test_limits_censor_an_end_that_has_no_point_mass():
    assert infer_scale(np.clip(50 + 20 * X, 0, 100), limits=[(0, 100), None]) == ResponseScale((), 0, 100)


def test_a_named_measurement_overrides_the_rule():
    assert infer_scale(RATING, measurement="continuous") == ResponseScale()
    assert infer_scale(RATING, measurement=["censored", "auto"]) == ResponseScale((), 1, 5)
    assert infer_scale(np.round(X, 1), measurement=("ordinal", "auto")).kind == "ordinal"


def make_categorical_table():
    return pd.DataFrame({"a": pd.Categorical.from_codes(RATING.astype(int) - 1, LABELS, ordered=True), "b": X})


def test_an_ordered_categorical_is_numbered_from_one_and_keeps_its_unused_levels():
    series = read_series(make_categorical_table())
    np.testing.assert_array_equal(series.values[:, 0], RATING)
    assert resolve_measurement(series, "auto", None)[0].scales[0].levels == (1, 2, 3, 4, 5, 6)


def test_numbered_categories_keep_their_numbers_unless_their_order_is_not_numeric():
    ascending, descending = (
        pd.Categorical(RATING - 3, order, ordered=True) for order in (range(-2, 3), range(2, -3, -1))
    )
    values = [read_series({"a": column, "b": X}).values[:, 0] for column in (ascending, descending)]
    np.testing.assert_array_equal(values, [RATING - 3, 6 - RATING])


def test_a_saved_series_reads_new_labels_by_its_stored_categories():
    series = reload_series(read_series(make_categorical_table()))
    extended = series.append_table(pd.DataFrame({"a": ["always", None, "never"], "b": [0.0, 1, 2]}))
    np.testing.assert_array_equal(extended.values[-3:, 0], [5, np.nan, 1])
    with pytest.raises(dv.DataError, match="not among its categories"):
        series.append_table(pd.DataFrame({"a": ["seldom"], "b": [0.0]}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measurement": "ordinl"}, "Did you mean 'ordinal'"),
        ({"measurement": ["ordinal"] * 3}, "a pair in the order"),
        ({"measurement": "ordinal"}, "'b' has 300 different values"),
        ({"measurement": "censored"}, "'b' has no tied values"),
        ({"limits": (5, 1)}, "floor, ceiling"),
        ({"limits": 7}, "floor, ceiling"),
        ({"limits": (1, np.nan)}, "floor, ceiling"),
        ({"limits": [(1, 4), None]}, "outside the limits"),
        ({"limits": (1, 5), "measurement": "continuous"}, "no effect"),
        ({"margins": "student_t"}, "normal latent value"),
        ({"copula": "frank"}, "Gaussian copula only"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_the_reason(options, message):
    with pytest.raises(dv.DataError, match=message):
        dv.dcvar(pd.DataFrame({"a": RATING, "b": OTHER}), **options)


def test_the_simulator_rounds_and_censors_and_takes_the_latent_value_as_the_lag():
    parameters = {"mu": (3, 5), "Phi": [[0.5, 0], [0, 0]], "sigma_eps": (1, 10), "seed": 1}
    y = dv.simulate_dcvar(200, 0.5, measurement=["ordinal", "censored"], limits=[(1, 5), (0, None)], **parameters).Y
    latent = dv.simulate_dcvar(200, 0.5, **parameters).Y
    np.testing.assert_array_equal(y[:, 0], np.clip(np.round(latent[:, 0]), 1, 5))
    np.testing.assert_allclose(y[:, 1], np.maximum(latent[:, 1], 0))
    with pytest.raises(dv.DataError, match="limits"):
        dv.simulate_dcvar(20, 0.5, measurement="ordinal")
