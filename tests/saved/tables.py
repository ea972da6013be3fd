"""The input tables of the saved fits: the rows that were fitted, and later rows to predict."""

import numpy as np
import pandas as pd

ROW_COUNT = 30
NEW_ROW_COUNT = 3
TOTAL_ROW_COUNT = ROW_COUNT + NEW_ROW_COUNT
VARIABLES = ["y1", "y2"]
INDICATORS = {"positive": ["y1_1", "y1_2", "y1_3"], "negative": ["y2_1", "y2_2", "y2_3"]}
LEVELS = ["never", "rarely", "often", "always"]


def build_series(seed=1):
    """A VAR(1) with three items per variable and two covariates. RandomState's stream never changes."""
    random = np.random.RandomState(seed)
    values = random.standard_normal((TOTAL_ROW_COUNT, 2)) @ [[1, 0.5], [0, 0.8]]
    for row in range(1, TOTAL_ROW_COUNT):
        values[row] += [[0.4, 0.1], [-0.1, 0.3]] @ values[row - 1]
    table = pd.DataFrame(values, columns=VARIABLES)
    for variable, items in zip(VARIABLES, INDICATORS.values(), strict=True):
        for item in items:
            table[item] = table[variable] + 0.5 * random.standard_normal(TOTAL_ROW_COUNT)
    index = np.arange(TOTAL_ROW_COUNT)
    company = np.array(["alone", "family", "friends"])[random.randint(3, size=TOTAL_ROW_COUNT)]
    return table.round(3).assign(time=index + 1, x=index % 3, company=company)


def build_dated_series(times):
    """Variables in units far from the standardized ones, with one missing value."""
    table = build_series()
    table = table.assign(time=times, y1=50 + 10 * table["y1"], y2=0.2 * table["y2"] - 3)
    table.loc[20, "y2"] = np.nan
    return table


def build_panel(unit_ids=("c", "a", "b")):
    tables = [build_series(seed).assign(id=unit_id) for seed, unit_id in enumerate(unit_ids, start=1)]
    return pd.concat(table.assign(y1=table["y1"] + 0.5 * k) for k, table in enumerate(tables))


def convert_to_ratings(table):
    return table.assign(**table[VARIABLES].round().clip(-2, 2))


def convert_to_categories(table):
    edges = [-np.inf, -0.8, 0, 0.8, np.inf]
    return table.assign(y1=pd.cut(table["y1"], edges, labels=LEVELS), y2=table["y2"] > 0)


def convert_to_diary(table):
    """Three beeps a day, in two periods whose days both start at 1."""
    index = table["time"] - 1
    is_late = index >= 15
    day = np.where(is_late, index // 3 - 4, index // 3 + 1)
    return table.drop(columns="time").assign(period=is_late.astype(int), day=day, beep=index % 3 + 1)


def build_zoned_times():
    """Irregular timestamps about 90 minutes apart, across a change to daylight saving time."""
    grid = pd.date_range("2024-03-30 07:30", periods=TOTAL_ROW_COUNT, freq="90min", tz="Europe/Amsterdam")
    return grid + pd.to_timedelta(np.arange(TOTAL_ROW_COUNT) * 7 % 20, unit="min")


def build_table(name):
    """Every row for the saved fit `name`. The index is the row's position within its unit."""
    business_days = pd.bdate_range("2024-01-02", periods=TOTAL_ROW_COUNT)
    match name:
        case "ratings" | "hmm_ordinal":
            return convert_to_ratings(build_series())
        case "ordered_categories":
            return convert_to_categories(build_series())
        case "diary" | "sem_constant":
            return convert_to_diary(build_series())
        case "business_days":  # one row has neither a time nor values
            table = build_dated_series(business_days)
            table.loc[5, ["time", *VARIABLES]] = pd.NaT, np.nan, np.nan
            return table
        case "soft_barrier":
            return build_dated_series(business_days)
        case "custom_program":
            return build_dated_series(pd.date_range("2024-02-15", periods=TOTAL_ROW_COUNT).date)
        case "zoned_censored":
            table = build_dated_series(build_zoned_times())
            return table.assign(y1=table["y1"].clip(42, 60))
        case "quarterly_t_copula":
            return build_dated_series(pd.period_range("2001Q1", periods=TOTAL_ROW_COUNT, freq="Q"))
        case "monthly_fixed_copula":
            return build_dated_series(pd.date_range("2001-01-31", periods=TOTAL_ROW_COUNT, freq="ME"))
        case "elapsed_mode_copula":
            return build_dated_series(pd.timedelta_range("0h", periods=TOTAL_ROW_COUNT, freq="h"))
        case "multilevel":
            table = build_panel((1, 2, 3))
            return table.assign(time=table["time"] - 10, phase="late")
        case "multilevel_centered":
            return convert_to_diary(build_panel())
        case "multilevel_ordinal" | "person_ordinal":
            return convert_to_ratings(build_panel())
        case "multilevel_pooled" | "person" | "person_walks":
            return build_panel()
    return build_series()


def build_fitted_rows(name):
    """The first ROW_COUNT rows of each unit, less one, so that every fit has a gap."""
    table = build_table(name)
    return table[(table.index < ROW_COUNT) & (table.index != 10)].reset_index(drop=True)


def build_new_rows(name):
    """The NEW_ROW_COUNT rows of each unit that follow the fitted ones."""
    table = build_table(name)
    if name.startswith("person"):
        table = table[table["id"] == "a"].drop(columns="id")
    return table[table.index >= ROW_COUNT].reset_index(drop=True)
