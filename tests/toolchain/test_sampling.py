import re

import numpy as np
import pytest
from scipy import stats

from dcvar.backend import output
from dcvar.backend.compile import build_program
from dcvar.backend.sample import SamplerConfig, evaluate_log_density, sample_posterior
from dcvar.backend.toolchain import find_cmdstan
from dcvar.errors import DataError, StanError


def test_draws_and_statistics_equal_cmdstanpys_own_reading(probe, probe_data, tmp_path, monkeypatch):
    from cmdstanpy import CmdStanModel

    monkeypatch.setattr(output, "_BATCH_BYTES", 3000)
    monkeypatch.setenv("STAN_NUM_THREADS", "1")  # so that cmdstanpy's change is undone
    shared = {"chains": 3, "seed": 2**32 - 1, "iter_warmup": 200, "iter_sampling": 100, "thin": 3}
    shared |= {"metric": "dense_e", "step_size": 0.3, "adapt_delta": 0.9, "max_treedepth": 3, "inits": 0.5}
    run = sample_posterior(probe, probe_data, SamplerConfig(init_buffer=30, window=40, term_buffer=20, **shared))
    windows = {"adapt_init_phase": 30, "adapt_metric_window": 40, "adapt_step_size": 20}
    fit = CmdStanModel(exe_file=build_program(probe)).sample(
        probe_data | {"centre": [-3, 5]}, output_dir=tmp_path, show_progress=False, **shared, **windows
    )
    for name in ("x", "scale", "grid", "odd"):
        expected = fit.stan_variable(name)
        np.testing.assert_array_equal(run.draws[name], expected.reshape(3, 34, *expected.shape[1:]))
    names = ["lp", "acceptance_rate", "step_size", "tree_depth", "n_steps", "diverging", "energy"]
    np.testing.assert_array_equal([run.stats[name] for name in names], fit.draws()[..., :7].T)


def test_arrays_keep_stans_indices_and_special_values(probe, probe_data):
    draws = sample_posterior(probe, probe_data, SamplerConfig(chains=1, iter_warmup=0, iter_sampling=1)).draws
    i, j, k = np.indices((2, 3, 4)) + 1
    np.testing.assert_array_equal(draws["grid"][0, 0], 100 * i + 10 * j + k)
    np.testing.assert_array_equal(draws["odd"][0, 0], [np.nan, np.inf, -np.inf])
    assert (draws["z.real"].item(), draws["z.imag"].item()) == (1, 2)


def test_a_fresh_seed_is_recorded_and_repeats_the_run_on_any_number_of_cores(probe, probe_data):
    first, second = (sample_posterior(probe, probe_data, SamplerConfig(parallel_chains=4)) for _ in range(2))
    again = sample_posterior(probe, probe_data, SamplerConfig(seed=first.seed, parallel_chains=1))
    assert first.seed != second.seed
    np.testing.assert_array_equal(again.draws["x"], first.draws["x"])
    assert len(np.unique(first.draws["x"].sum(axis=(1, 2)))) == 4


@pytest.mark.parametrize(
    ("inits", "starts"),
    [
        (0, [1, 1]),
        ({"scale": 7}, [7, 7]),
        ([{"scale": 3}, {"scale": np.float32(4)}], [3, 4]),
        ([{"scale": 3, "x": (1, 2)}], [3]),
    ],
)
def test_chains_start_from_their_inits(probe, probe_data, inits, starts):
    frozen = {"iter_warmup": 0, "iter_sampling": 1, "step_size": 1e-9, "max_treedepth": 1}
    run = sample_posterior(probe, probe_data, SamplerConfig(chains=len(starts), inits=inits, seed=1, **frozen))
    assert run.draws["scale"][:, 0] == pytest.approx(starts)


@pytest.mark.parametrize("iter_warmup", [20, 100, 139, 140])
def test_a_short_warmup_still_adapts_the_metric(probe, probe_data, monkeypatch, iter_warmup):
    read_chain = output.DrawBuffer.read_chain
    inverse_metrics = []

    def record_metric(draws, chain_index, csv_path):
        diagonal = re.search(r"inverse mass matrix:\n# (.*)", csv_path.read_text())[1]
        inverse_metrics.append([float(value) for value in diagonal.split(",")])
        read_chain(draws, chain_index, csv_path)

    monkeypatch.setattr(output.DrawBuffer, "read_chain", record_metric)
    stages = {"init_buffer": 40, "window": 40, "term_buffer": 60}
    sample_posterior(probe, probe_data, SamplerConfig(iter_warmup=iter_warmup, iter_sampling=1, seed=1, **stages))
    assert np.shape(inverse_metrics) == (4, 3)
    assert np.all(np.array(inverse_metrics) != 1)  # Stan starts from the unit metric.


def test_the_cmdstan_version_is_that_of_the_executable(probe, probe_data):
    sampler = SamplerConfig(chains=1, iter_warmup=0, iter_sampling=1)
    assert sample_posterior(probe, probe_data, sampler).cmdstan_version == find_cmdstan().version


def test_a_stan_file_replaces_the_bundled_program(probe, probe_data):
    assert "grid" in sample_posterior("dcvar_normal", probe_data, SamplerConfig(stan_file=str(probe))).draws


@pytest.mark.parametrize("jacobian", [False, True])
def test_the_log_density_and_its_gradient_have_every_digit(probe, probe_data, jacobian):
    x, scale, center = np.array([0.1, np.pi]), 1 / 3, np.array(probe_data["centre"])
    value, gradient = evaluate_log_density(probe, probe_data, {"x": x, "scale": scale}, jacobian)
    expected = stats.norm.logpdf(x, center).sum() + stats.expon.logpdf(scale, scale=0.5)
    assert value == pytest.approx(expected + jacobian * np.log(scale), rel=1e-14)
    assert gradient == pytest.approx([*(center - x), jacobian - 2 * scale], rel=1e-14)


def test_a_log_density_outside_the_support_gives_stans_message(probe, probe_data):
    with pytest.raises(StanError, match="Lower bounded variable is -1"):
        evaluate_log_density(probe, probe_data, {"x": [0, 0], "scale": -1})


@pytest.mark.parametrize(
    "setting",
    [
        {"chains": 0},
        {"chains": True},
        {"parallel_chains": -1},
        {"iter_warmup": 10.5},
        {"iter_sampling": 0},
        {"iter_sampling": None},
        {"thin": 0},
        {"adapt_delta": 1},
        {"adapt_delta": np.nan},
        {"max_treedepth": "10"},
        {"seed": -1},
        {"seed": 2**32},
        {"step_size": 0},
        {"metric": "dense"},
        {"inits": -1},
        {"inits": "zero"},
        {"inits": [{}, {}]},
        {"stan_file": "absent.stan"},
    ],
    ids=str,
)
def test_a_bad_setting_is_refused_by_name(setting):
    with pytest.raises(DataError, match=next(iter(setting))):
        SamplerConfig(**setting)
