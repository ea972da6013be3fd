"""Public calls affect neither each other nor the state of the process."""

import gc
import os
import tempfile
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest
from support import known
from support.cases import FITTERS, make_table_with_gaps
from support.scripts import run_python

import dcvar as dv

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")
SHORT_RUN = {"chains": 1, "iter_warmup": 50, "iter_sampling": 100, "tv_sigma": False, "show_progress": False}
GLOBAL_STATE = """
import logging, os, random
import matplotlib, numpy as np

def get_state():
    root, (_, key, position, *_) = logging.getLogger(), np.random.get_state()
    return {
        "directory": os.getcwd(),
        "environment": dict(os.environ),
        "logging": (root.level, root.handlers[:], root.manager.disable),
        "rcParams": {name: repr(value) for name, value in matplotlib.rcParams.items()},
        "backend": matplotlib.get_backend(),
        "seeds": (key.tolist(), position, random.getstate()),
        "numpy": (np.geterr(), np.get_printoptions()),
    }

before = get_state()
import dcvar as dv
fit = dv.dcvar_constant(dv.simulate_dcvar(60, dv.rho_random_walk(60, seed=1), seed=1).data, tv_sigma=False)
dv.simulate_dcvar_hmm(60), repr(fit.summary()), fit.loo(), fit.idata
for plot in ("rho", "phi", "diagnostics", "ppc", "forecast"):
    fit.plot(plot)
fit.save("fit.nc")
dv.load("fit.nc")
print([name for name, value in get_state().items() if value != before[name]], os.listdir())
"""


@pytest.mark.filterwarnings("ignore::dcvar.DataWarning")
def test_fits_in_threads_equal_those_made_serially():
    def compute_results(job):
        seed, fitter = job
        fit = fitter(make_table_with_gaps(30, seed), ["y1", "y2"], seed=seed, **SHORT_RUN)
        return pd.concat([fit.to_frame(), dv.rho_trajectory(fit), fit.loo().pointwise])

    jobs = list(enumerate([*FITTERS.values()] * 2))
    with ThreadPoolExecutor(len(jobs)) as pool:
        concurrent_results = list(pool.map(compute_results, jobs))
    for job, actual in zip(jobs, concurrent_results, strict=True):
        pd.testing.assert_frame_equal(actual, compute_results(job), check_exact=True)


@pytest.mark.slow
def test_two_hundred_fits_leave_no_files_and_no_growth_in_memory(tmp_path, monkeypatch):
    import cmdstanpy

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    def measure_resources_after(seeds):
        for seed in seeds:
            dv.dcvar_constant(known.simulate_table(200, seed=seed), seed=seed, **SHORT_RUN)
        gc.collect()
        files = os.listdir(tmp_path), os.listdir(cmdstanpy._TMPDIR)
        return tracemalloc.get_traced_memory()[0], (
            files,
            psutil.Process().num_fds(),
            threading.active_count(),
        )

    measure_resources_after([0])
    tracemalloc.start()
    try:
        (early, resources), (late, later_resources) = (
            measure_resources_after(range(20)),
            measure_resources_after(range(20, 200)),
        )
    finally:
        tracemalloc.stop()
    assert later_resources == resources
    assert not os.listdir(tmp_path)
    assert late - early < 180 * 2000  # one fit's draws take 7 kB, and its table 5 kB


def test_fitting_plotting_saving_and_simulating_change_no_global_state(tmp_path):
    assert run_python(GLOBAL_STATE, tmp_path) == "[] ['fit.nc']\n"
