"""Windows of daily log returns, in percent, for the validation of forecasts."""

from functools import cache

import numpy as np
import pandas as pd
from arch.data import nasdaq, sp500, vix, wti

from validation.runner import ROOT

TRAINING_ROWS, TEST_ROWS = 500, 250
# The pair and the first test date of each window. The model was chosen on the first group only.
WINDOWS = {
    "selection": [
        ("bonds", "2011-01-01"),
        ("oil", "2015-01-01"),
        ("nasdaq", "2008-01-01"),
        ("vix", "2016-01-15"),
        ("bonds", "2022-01-01"),
    ],
    "held out": [
        ("bonds", "2020-01-01"),
        ("oil", "2008-01-01"),
        ("nasdaq", "2017-07-01"),
        ("vix", "2018-01-01"),
        ("bonds", "2008-01-01"),
    ],
}


@cache
def load_returns(pair: str) -> pd.DataFrame:
    """The S&P 500 beside "oil", "nasdaq" or "vix"; for "bonds", a stock fund beside a bond fund."""
    if pair == "bonds":
        prices = pd.read_csv(ROOT.parent / "shared/data/spy_tlt_2002_2025.csv", index_col="date", parse_dates=True)
    else:
        module, column = {"oil": (wti, "DCOILWTICO"), "nasdaq": (nasdaq, "Adj Close"), "vix": (vix, "vix")}[pair]
        prices = pd.DataFrame({"sp500": sp500.load()["Adj Close"], pair: module.load()[column]})
    return 100 * np.log(prices.dropna()).diff().dropna()


def select_window(pair: str, start: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the training rows before `start`, and the test rows from it."""
    returns = load_returns(pair)
    first = returns.index.searchsorted(pd.Timestamp(start))
    if not TRAINING_ROWS <= first <= len(returns) - TEST_ROWS:
        raise ValueError(f"{pair} has no complete window at {start}")
    return returns[first - TRAINING_ROWS : first], returns[first : first + TEST_ROWS]
