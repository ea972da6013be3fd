"""CPU seconds of every public function that takes a fit, on small and large fits of each kind.

The fits come from very short trajectories, which are quick and give as many draws as a real run. The diaries
are read from ../shared/data, and left out if they are not there.
"""

import inspect
import tempfile
import time
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import dcvar as dv
from benchmarks.data import simulate_series
from dcvar.simulation.pool import collect_warnings
from validation.real_data import DATA, load_diary

DIARY = {"day_var": "date", "beep_var": "beepno"}
ITEMS = {"positive": ["satisfied", "strong", "relaxed"], "negative": ["down", "lonely", "guilty"]}


def load_rowland():
    return pd.read_csv(DATA / "esm_rowland2020.csv")


CASES = {
    "walk T=100": lambda: partial(dv.dcvar, simulate_series("dcvar", "normal", 100)),
    "walk T=3000": lambda: partial(dv.dcvar, simulate_series("dcvar", "normal", 3000), tv_sigma=True),
    "hmm T=3000": lambda: partial(dv.dcvar_hmm, simulate_series("hmm", "normal", 3000)),
    "gamma T=1000": lambda: partial(
        dv.dcvar_constant, simulate_series("constant", "gamma", 1000), margins="gamma", skew_direction=1
    ),
}
if DATA.exists():
    CASES |= {
        "rated diary": lambda: partial(dv.dcvar_covariate, load_diary(), ["satisfied", "strong"], "dose_mg", **DIARY),
        "latent diary": lambda: partial(dv.dcvar_sem, load_diary(), ITEMS, **DIARY),
        "125 diaries": lambda: partial(
            dv.dcvar_multilevel, load_rowland(), ["happy", "relaxed"], day_var="day", beep_var="beep"
        ),
    }
HEADER = ["Fit", "Call", "CPU s"]
MIN_LISTED_SECONDS = 0.5  # seconds; quicker calls are only counted


def build_calls(fit, directory):
    result = {
        name: getattr(fit, name) for name in ("summary", "coef", "to_frame", "fitted", "predict", "forecast", "loo")
    }
    result |= {"idata": lambda: fit.idata, "save": partial(fit.save, directory / "fit.nc")}
    result["load"] = partial(dv.load, directory / "fit.nc")
    for name in dv.__all__:
        function = getattr(dv, name)
        if inspect.isfunction(function) and next(iter(inspect.signature(function).parameters)) == "fit":
            result[name] = partial(function, fit)
    halves = np.arange(fit.series.table_length) < fit.series.table_length / 2
    return result | {"contrast": partial(dv.contrast, fit, halves)}


def iter_rows(names, seed_count):
    plt.switch_backend("agg")
    for name in names:
        seconds = {}
        with collect_warnings(), tempfile.TemporaryDirectory() as directory:
            fit = CASES[name]()(iter_warmup=30, max_treedepth=2, inits=0.5, seed=1, show_progress=False)
            for call, function in build_calls(fit, Path(directory)).items():
                start = time.process_time()
                try:
                    function()
                except dv.DataError:  # not for this kind of fit
                    continue
                for number in plt.get_fignums():
                    plt.figure(number).canvas.draw()
                    plt.close(number)
                seconds[call] = time.process_time() - start
        slow = sorted((call for call in seconds if seconds[call] >= MIN_LISTED_SECONDS), key=seconds.get, reverse=True)
        yield from ([name, f"`{call}`", f"{seconds[call]:.1f}"] for call in slow)
        yield [name, f"{len(seconds) - len(slow)} others", f"under {MIN_LISTED_SECONDS}"]
