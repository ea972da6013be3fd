"""A simulated diary of several people."""

import numpy as np

import dcvar as dv

DIARY_KEYWORDS = {"vars": ["y1", "y2"], "day_var": "day", "beep_var": "beep", "period_var": "period"}


def simulate_diary(unit_count=5, seed=1, **options):
    """Return two periods of two days of nine beeps, with absent rows, missing values and string ids."""
    random_effect_sds = {"tau_mu": 0.5, "tau_log_sigma": 0.2, "tau_z_rho": 0.3}
    table = dv.simulate_dcvar_multilevel(unit_count, 36, **random_effect_sds, seed=seed, **options).data
    rng, step = np.random.default_rng(seed), table.pop("time") - 1
    table = table.assign(period=step // 18, day=step // 9 % 2 + 1, beep=step % 9 + 1, x=rng.normal(size=len(table)))
    table["group"] = np.where(table["id"] % 2, "control", "therapy")
    table[["y1", "y2"]] = table[["y1", "y2"]].mask(rng.random((len(table), 2)) < 0.05)
    is_present = rng.random(len(table)) > 0.05
    has_dropped_out = (table["id"] == 2) & (table["period"] == 1)
    table = table[is_present & ~has_dropped_out]
    return table.assign(id="p" + table["id"].astype(str))
