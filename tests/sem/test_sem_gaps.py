"""Which rows of items are scored, and how the latent process crosses gaps."""

import numpy as np
import pytest
from support.programs import capture_problem
from support.stub_sampler import substitute_sampler

import dcvar as dv
from tests.sem import plain


@pytest.mark.parametrize("gaps", ["bridge", "break"])
def test_only_bridging_scores_the_first_row_of_each_later_day(gaps):
    table, keywords = plain.simulate_item_table(44, diary=True)
    _, series = plain.specify_model(table, **keywords, gaps=gaps)
    observed_count = np.isfinite(series.responses).any(axis=1).sum()
    assert series.n_transitions == observed_count - 11
    assert series.n_observations == observed_count - (1 if gaps == "bridge" else 11)


@pytest.mark.parametrize("options", [{}, {"margins": "exponential", "skew_direction": 1}])
def test_absent_rows_give_the_predictions_of_empty_ones(options):
    table, keywords = plain.simulate_item_table(60)
    table.loc[30:45, table.columns[1:]] = np.nan
    fit = plain.build_fit(*plain.specify_model(table, **keywords, **options), draws=4)
    _, series = plain.specify_model(table.dropna(how="all", subset=table.columns[1:]), **keywords, **options)
    without_empty_rows = dv.SemFit(**vars(fit) | {"series": series})
    actual, expected = (
        model.predict(type="link").set_index(["time", "variable"]) for model in (without_empty_rows, fit)
    )
    assert actual["mean"].to_numpy() == pytest.approx(expected["mean"][actual.index].to_numpy(), abs=1e-10)


@pytest.mark.parametrize(("mean_gap", "program"), [(4, "sem_normal"), (40, "sem_state_space")])
def test_a_grid_without_adjacent_rows_gives_the_one_step_coefficients(mean_gap, program):
    autoregression, rng = 0.6 ** (1 / mean_gap), np.random.default_rng(0)
    rows = np.cumsum(rng.integers(mean_gap // 2, 3 * mean_gap // 2 + 1, 300))
    simulation = dv.simulate_dcvar_sem(int(rows[-1]) + 1, Phi=autoregression * np.eye(2), sigma_e=1, seed=1)
    problem = capture_problem(dv.dcvar_sem, simulation.data.iloc[rows], simulation.indicators, step=1)
    assert (problem.program, problem.series.n_observations) == (program, 299)
    phi = plain.build_fit(problem.spec, problem.series, draws=100).posterior.phi[0, :, :, 0]
    assert (np.abs(phi.mean(axis=-1) - autoregression * np.eye(2)) < 4 * phi.std(axis=-1)).all()
    assert phi.std(axis=-1).max() < 0.5 * (1 - autoregression)


@pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")
def test_a_saved_fit_of_item_means_loads_as_its_class(monkeypatch, tmp_path):
    substitute_sampler(monkeypatch)
    simulation = dv.simulate_dcvar_sem(40, seed=1)
    fit = dv.dcvar_sem(simulation.data, simulation.indicators, method="naive", chains=1, iter_sampling=10)
    fit.save(tmp_path / "naive.nc")
    assert type(dv.load(tmp_path / "naive.nc")) is dv.SemFit
