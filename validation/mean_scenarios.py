"""Simulated series and panels with known means, for the checks of `tv_mu` and `seasonal`. They use no package code."""

import numpy as np
import pandas as pd

NAMES = ["y1", "y2"]
DIARY = {"day_var": "day", "beep_var": "beep"}
BURN_IN = 50
NIGHT_STEP_COUNT = 12


def simulate_autoregression(rng, row_count, phi, rho=0.0):
    """Return (row, variable) with no cross-lags and unit innovation SDs. `phi` is one number, or one for each row."""
    phi = np.pad(np.broadcast_to(phi, row_count), (BURN_IN, 0), mode="edge")
    values = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], len(phi))
    for t in range(1, len(values)):
        values[t] += phi[t] * values[t - 1]
    return values[BURN_IN:]


def simulate_series(rng, row_count, phi, rho=0.0):
    return pd.DataFrame(simulate_autoregression(rng, row_count, phi, rho), columns=NAMES).assign(time=range(row_count))


def simulate_diary(rng, day_count, beep_count, phi, rho=0.0):
    """The process continues, unobserved, through each night."""
    day, beep = np.divmod(np.arange(day_count * (beep_count + NIGHT_STEP_COUNT)), beep_count + NIGHT_STEP_COUNT)
    table = pd.DataFrame(simulate_autoregression(rng, len(day), phi, rho), columns=NAMES)
    return table.assign(day=day + 1, beep=beep + 1)[beep < beep_count].reset_index(drop=True)


def add_means(table, means):
    """`means` is one number, one for each row, or one for each row and variable."""
    table = table.copy()
    table[NAMES] += means if np.ndim(means) != 1 else np.asarray(means)[:, None]
    return table


def add_trend(table, rise=3.0):
    return add_means(table, np.linspace(0, rise, len(table)))


def add_shift(table, size=(1.5, 1.5), start=0.5):
    """The means rise by `size` after the share `start` of the rows. The column `phase` marks that time."""
    is_late = np.arange(len(table)) >= start * len(table)
    return add_means(table, np.outer(is_late, size)).assign(phase=np.where(is_late, "late", "early"))


def add_cycle(table, amplitude=1.2):
    return add_means(table, amplitude * np.sin(2 * np.pi * table["beep"] / table["beep"].max()))


def simulate_panel(rng, person_count, simulate_person):
    """Stack the tables of `simulate_person()`, each with its own standard normal means."""
    tables = [add_means(simulate_person(), rng.normal(size=(1, 2))).assign(id=i) for i in range(person_count)]
    return pd.concat(tables, ignore_index=True)


def simulate_inertia_rise(rng, row_count=500):
    """The autoregression rises from 0.2 to 0.7 halfway, and the means are constant."""
    is_late = np.arange(row_count) >= row_count / 2
    table = simulate_series(rng, row_count, np.where(is_late, 0.7, 0.2), 0.4)
    return table.assign(phase=np.where(is_late, "late", "early"))


def to_likert(table):
    """Round both variables to five points, of which the lowest holds about 7% of the responses."""
    return table.assign(**{name: (table[name] / table[name].std()).round().clip(-2, 2) + 3 for name in NAMES})


def drop_rows(rng, table, rate=0.3):
    return table[rng.random(len(table)) > rate]
