"""Failures and interrupts while chains run, and the resources that a run releases."""

import gc
import os
import signal
import sys
import tempfile
import threading
import time
import tracemalloc
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import pytest

from dcvar.backend import sample as sampling
from dcvar.backend.compile import build_program
from dcvar.backend.output import DrawBuffer
from dcvar.backend.progress import DrawCounter
from dcvar.backend.sample import SamplerConfig, sample_posterior
from dcvar.errors import StanError

SHORT_RUN = {"chains": 2, "iter_warmup": 20, "iter_sampling": 50}
PREAMBLE = """
import sys
from pathlib import Path
from dcvar.backend.sample import SamplerConfig, sample_posterior
def run_probe(D=2, **settings):
    return sample_posterior(Path(sys.argv[1]), {"D": D, "centre": [0] * D, "pick": 1}, SamplerConfig(**settings))
"""
# It stays alive afterwards, as a notebook does.
INTERRUPTED = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    run_probe(D=1000, iter_warmup=10**7, chains=4, parallel_chains=2)
except KeyboardInterrupt:
    print("interrupted", flush=True)
    signal.pause()
"""
FORKED = """
import multiprocessing
run_probe()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(run_probe).draws["x"].shape)
"""
GLOBAL_STATE = """
import logging, multiprocessing, os, random, signal, threading, warnings
import cmdstanpy, numpy as np
def get_state():
    loggers = [(x.level, x.disabled, x.handlers[:]) for x in map(logging.getLogger, ["", "cmdstanpy"])]
    return dict(
        directory=os.getcwd(), environment=dict(os.environ), loggers=loggers, warnings=warnings.filters[:],
        seeds=(np.random.get_state()[1].tolist(), np.random.get_state()[2], random.getstate()),
        threads=threading.active_count(), interrupt=signal.getsignal(signal.SIGINT),
        start_method=multiprocessing.get_start_method(allow_none=True),
    )
before = get_state()
run_probe(max_treedepth=1, show_progress=sys.argv[2] == "bar")
print([name for name, value in get_state().items() if value != before[name]])
"""


def find_chain_processes(directory):
    """The live processes that write into a directory."""
    processes = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if f"file={directory.resolve()}" in " ".join(process.cmdline()):
                processes.append(process)
    return processes


@pytest.fixture
def wrap_executable(probe, tmp_path, monkeypatch):
    """Run some shell commands in each chain's process, before Stan."""

    def write_wrapper(commands):
        wrapper = tmp_path / "my chain"
        wrapper.write_text(
            f'#!/bin/sh\nif [ "$1" != info ]; then :\n{commands}\nfi\nexec "{build_program(probe)}" "$@"\n'
        )
        wrapper.chmod(0o755)
        monkeypatch.setattr(sampling, "build_program", lambda _: wrapper)
        return wrapper

    return write_wrapper


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["from a terminal", "to Python alone"])
def test_ctrl_c_leaves_no_chain_running_and_starts_no_other(send, probe, temp_directory, start_python, wait_until):
    process = start_python("-c", PREAMBLE + INTERRUPTED, probe)
    wait_until(lambda: len(find_chain_processes(temp_directory)) == 2)
    send(process.pid, signal.SIGINT)
    assert process.stdout.readline() == "interrupted\n"
    assert not find_chain_processes(temp_directory)
    assert not list(temp_directory.glob("dcvar-*"))


def test_chains_die_with_a_killed_python(probe, temp_directory, start_python, wait_until):
    process = start_python("-c", PREAMBLE + "run_probe(iter_warmup=10**7, chains=1)", probe)
    wait_until(lambda: find_chain_processes(temp_directory))
    process.kill()
    wait_until(lambda: not find_chain_processes(temp_directory))
    assert not any("Elapsed Time" in path.read_text() for path in temp_directory.rglob("*.csv"))


@pytest.mark.parametrize(
    ("change", "inits", "message"),
    [
        ({"centre": None}, None, r"variable name=centre.*not given"),
        ({"pick": None}, None, r"variable name=pick.*not given"),
        ({"D": 0}, None, r"D is 0, but must be greater.*Check the data"),
        ({"pick": 3}, None, r"index 3 out of range"),
        ({"centre": [np.nan, 0]}, None, r"Location parameter.* is nan.*No starting point"),
        ({}, {"x": [1, 2, 3]}, r"variable name=x.*shape that the program declares"),
    ],
)
def test_a_failed_chain_gives_stans_message_and_a_remedy(probe, probe_data, temp_directory, change, inits, message):
    data = {name: value for name, value in (probe_data | change).items() if value is not None}
    with pytest.raises(StanError, match=rf"(?s)Chain \d \(seed 5\) failed.*{message}") as error:
        sample_posterior(probe, data, SamplerConfig(seed=5, inits=inits))
    assert len(str(error.value)) < 1200
    assert not list(temp_directory.iterdir())


def test_one_killed_chain_stops_the_others(probe, probe_data, temp_directory, wrap_executable):
    wrap_executable('[ "$1" != id=2 ] || kill -9 $$')
    with pytest.raises(StanError, match=r"(?s)Chain 2 .*SIGKILL.*out of memory"):
        sample_posterior(probe, probe_data, SamplerConfig(iter_warmup=10**7, parallel_chains=2, show_progress=False))
    assert not find_chain_processes(temp_directory)


def test_an_executable_that_cannot_start_names_the_remedy(probe, probe_data, wrap_executable):
    wrap_executable("").chmod(0o644)
    with pytest.raises(StanError, match=r"Permission denied.*DCVAR_CACHE"):
        sample_posterior(probe, probe_data, SamplerConfig())


@pytest.mark.parametrize("blocks", [0, 1, 50])
def test_a_disk_that_fills_while_sampling_is_a_clear_error(probe, probe_data, temp_directory, wrap_executable, blocks):
    wrap_executable(f"trap '' XFSZ; ulimit -f {blocks}")  # writes past the limit fail, as on a full disk
    with pytest.raises(StanError, match=r"truncated.*disk is full.*TMPDIR"):
        sample_posterior(probe, probe_data, SamplerConfig())
    assert not list(temp_directory.iterdir())


@pytest.mark.parametrize("text", ["", "lp__,x", "lp__,x\n1,2\n", "lp__,x\n1,2\n3,4.5"])
def test_output_that_is_truncated_is_never_read_as_draws(tmp_path, text):
    (tmp_path / "chain.csv").write_text(text)
    with pytest.raises(StanError, match="truncated"):
        DrawBuffer(chain_count=1, draw_count=2).read_chain(0, tmp_path / "chain.csv")


def test_a_disk_too_full_for_the_data_is_a_clear_error(probe, temp_directory, start_python):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); run_probe(D=1000)"
    _, errors = start_python("-B", "-c", PREAMBLE + limit, probe).communicate()
    assert "StanError: Stan could not use the temporary directory" in errors
    assert not list(temp_directory.iterdir())


def test_two_hundred_runs_leave_no_files_and_no_growth_in_memory(probe, probe_data, temp_directory):
    import cmdstanpy

    def measure_resources_after(runs):
        for _ in range(runs):
            sample_posterior(probe, probe_data, SamplerConfig(inits=[{"scale": 1}] * 2, **SHORT_RUN))
        gc.collect()
        files = sorted([*os.listdir(temp_directory), *os.listdir(cmdstanpy._TMPDIR)])
        process = psutil.Process()
        return tracemalloc.get_traced_memory()[0], (files, process.num_fds(), threading.active_count())

    measure_resources_after(1)
    tracemalloc.start()
    try:
        (early, resources), (late, later_resources) = (
            measure_resources_after(20),
            measure_resources_after(180),
        )
    finally:
        tracemalloc.stop()
    assert later_resources == resources
    assert late - early < 180 * 2000  # one run's draws take 31 kB


def test_draws_are_freed_at_once_with_their_run(probe, probe_data):
    gc.disable()
    try:
        draws = weakref.ref(sample_posterior(probe, probe_data, SamplerConfig(**SHORT_RUN)).draws["x"])
        assert draws() is None
    finally:
        gc.enable()


def test_runs_in_threads_equal_those_run_alone_even_if_one_fails(probe, probe_data):
    def run_probe(seed):
        with suppress(StanError):
            data = probe_data | {"centre": [seed, 0], "D": 2 if seed % 4 else 0}
            return sample_posterior(probe, data, SamplerConfig(seed=seed, **SHORT_RUN)).draws["x"].tolist()

    environment = dict(os.environ)
    with ThreadPoolExecutor(6) as pool:
        threaded_draws = list(pool.map(run_probe, range(12)))
    assert threaded_draws == [run_probe(seed) for seed in range(12)]
    assert threaded_draws.count(None) == 3
    assert dict(os.environ) == environment


@pytest.mark.parametrize("progress", ["bar", "none"])
def test_a_run_changes_no_global_state_and_logs_nothing(probe, start_python, progress):
    stdout, errors = start_python("-c", PREAMBLE + GLOBAL_STATE, probe, progress).communicate()
    assert stdout == "[]\n"
    assert progress == "bar" or errors == ""


def test_chains_that_end_together_leave_the_warning_filters_unchanged(probe, probe_data, monkeypatch):
    loadtxt = np.loadtxt
    barrier = threading.Barrier(2, timeout=30)

    def load_overlapping(*arguments, **options):
        time.sleep(0.2 * barrier.wait())  # The first thread to enter leaves first.
        return loadtxt(*arguments, **options)

    monkeypatch.setitem(sys.modules, "polars", None)  # cmdstanpy then calls loadtxt in `catch_warnings`
    monkeypatch.setattr(np, "loadtxt", load_overlapping)
    expected_filters = warnings.filters[:]
    sample_posterior(probe, probe_data, SamplerConfig(parallel_chains=2, **SHORT_RUN))
    assert warnings.filters == expected_filters


def test_a_process_forked_after_a_run_can_sample(probe, start_python):
    stdout, _ = start_python("-c", PREAMBLE + FORKED, probe).communicate(timeout=60)
    assert stdout == "(4, 1000, 2)\n"


def test_the_bar_counts_the_draws_of_every_chain(probe, probe_data, wrap_executable, capsys):
    wrap_executable('[ "$1" != id=2 ] || sleep 3')
    sample_posterior(probe, probe_data, SamplerConfig(parallel_chains=2, **SHORT_RUN))
    assert " 50/100 " in capsys.readouterr().err


def test_the_draws_of_a_running_chain_are_counted_as_their_lines_complete(tmp_path):
    counter = DrawCounter(tmp_path)
    counts = [counter.count_draws()]
    for text in ("# config\nlp__,x\n", "# adaptation\n1,2\n3,", "4\n5,6\n# timing\n"):
        with (tmp_path / "chain.csv").open("a") as file:
            file.write(text)
        counts.append(counter.count_draws())
    assert counts == [0, 0, 1, 3]


def test_a_comma_in_tmpdir_changes_no_draw(probe, probe_data, tmp_path, monkeypatch):
    sampler = SamplerConfig(seed=1, inits={"scale": 2}, **SHORT_RUN)
    expected = sample_posterior(probe, probe_data, sampler).draws["x"]
    directory = tmp_path / "scratch, shared"
    directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    np.testing.assert_array_equal(sample_posterior(probe, probe_data, sampler).draws["x"], expected)
