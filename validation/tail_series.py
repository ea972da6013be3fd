"""A VAR(1) whose innovations have heavy tails, skew or an outlier, simulated independently of the package."""

import numpy as np
import pandas as pd
from scipy import signal, stats

_BURN_IN = 50
_MARGINS = {
    "t(3) margins": stats.t(3),
    "gamma(2) margins": stats.gamma(2),
    "skew-normal margins": stats.skewnorm(3),
    "lognormal margins": stats.lognorm(1),
}


def simulate_series(distribution, row_count, seed, *, rho=0.5, autoregression=0.3, scale=1.0):
    """`distribution` is "Gaussian", "t(4) rows", "one outlier" or a key of `_MARGINS`, which have a Gaussian copula.

    `rho` and `scale` are numbers, or have one value for each row.
    """
    rng = np.random.default_rng([seed, row_count])
    rho, scale = (np.pad(np.broadcast_to(values, row_count), (_BURN_IN, 0), "edge") for values in (rho, scale))
    first, independent = rng.standard_normal((2, len(rho)))
    innovations = np.column_stack([first, rho * first + np.sqrt(1 - rho**2) * independent])
    if distribution == "t(4) rows":
        innovations /= np.sqrt(rng.chisquare(4, (len(rho), 1)) / 4)
    elif distribution not in ("Gaussian", "one outlier"):
        margin = _MARGINS[distribution]
        innovations = margin.ppf(stats.norm.cdf(innovations)) - margin.mean()
    values = signal.lfilter([1], [1, -autoregression], scale[:, None] * innovations, axis=0)[_BURN_IN:]
    if distribution == "one outlier":
        values[row_count // 2, 0] += 8 * values[:, 0].std()
    return pd.DataFrame(values, columns=["a", "b"])
