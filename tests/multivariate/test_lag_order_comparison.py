"""`compare` across lag orders, which condition on different numbers of first rows."""

import numpy as np
import pytest
from support.known import build_var_fit, simulate_table

import dcvar as dv


def test_fits_of_different_lag_orders_are_scored_on_the_rows_that_all_of_them_predict():
    table, rng = simulate_table(40), np.random.default_rng(1)
    fits = {f"lags_{count}": build_var_fit(table, count, n_draws=400) for count in (0, 1, 3)}
    for fit in fits.values():
        fit.posterior.mu[:] += rng.normal(0, 1e-3, fit.posterior.mu.shape)
    ranking = dv.compare(fits)
    for name, fit in fits.items():
        assert ranking.loc[name, "elpd"] == pytest.approx(fit.loo().pointwise["elpd"].iloc[-37:].sum())
