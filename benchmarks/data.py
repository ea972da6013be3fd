"""The benchmark's series. They owe nothing to the package, so they stay the same when it changes."""

import numpy as np
import pandas as pd
from scipy import stats

PHI = np.array([[0.3, 0.1], [0.1, 0.3]])
INNOVATIONS = {
    "normal": stats.norm(),
    "exponential": stats.expon(),
    "gamma": stats.gamma(2),
    "skew_normal": stats.skewnorm(3),
    "student_t": stats.t(5),
}
MIXED = ("normal", "exponential")


def get_margin_families(margin: str) -> tuple[str, str]:
    return MIXED if margin == "mixed" else (margin, margin)


def simulate_z_walk(n_time: int) -> np.ndarray:
    """The drifting dependence, as atanh(rho)."""
    return 0.5 + 0.05 * np.random.RandomState(n_time).standard_normal((3, n_time))[2].cumsum()


def simulate_series(model: str, margin: str, n_time: int, drifting_scale: bool = False) -> pd.DataFrame:
    """Columns time, y1 and y2 of a VAR(1) whose correlation follows the model's own process."""
    rng = np.random.RandomState(n_time)  # unlike Generator's, this stream is frozen across NumPy versions
    first, second, _ = rng.standard_normal((3, n_time))
    in_second_regime = np.cumsum(rng.uniform(size=n_time) < 0.04) % 2
    rho = {
        "constant": 0.5,
        "dcvar": np.tanh(simulate_z_walk(n_time)),
        "hmm": np.where(in_second_regime, 0.1, 0.8),
    }[model]
    u = stats.norm.cdf([first, rho * first + np.sqrt(1 - rho**2) * second])
    distributions = [INNOVATIONS[name] for name in get_margin_families(margin)]
    y = np.column_stack(
        [
            (distribution.ppf(p) - distribution.mean()) / distribution.std()
            for distribution, p in zip(distributions, u, strict=True)
        ]
    )
    if drifting_scale:
        y *= np.exp(0.05 * rng.standard_normal((n_time, 2)).cumsum(axis=0))
    for t in range(1, n_time):
        y[t] += PHI @ y[t - 1]
    # Rounding hides the last digits of the quantile functions, which differ between platforms.
    return pd.DataFrame({"time": np.arange(1, n_time + 1), "y1": y[:, 0], "y2": y[:, 1]}).round(6)
