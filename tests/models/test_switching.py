"""Regimes that differ in more than their dependence."""

from dataclasses import replace

import numpy as np
import pytest

import dcvar as dv
from dcvar.inference.state_labels import relabel_states
from dcvar.model.effects import select_switching
from dcvar.model.posterior import Posterior


@pytest.fixture(scope="module")
def scale_simulation():
    by_state = [{"sigma_eps": 1}, {"sigma_eps": 3}]
    return dv.simulate_dcvar_hmm(200, (0.4, 0.4), by_state=by_state, seed=1)


def test_states_that_differ_only_in_scale_keep_their_labels_across_chains_and_seeds(scale_simulation):
    for seed in (1, 2):
        fit = dv.dcvar_hmm(scale_simulation.data, switch=["rho", "sigma"], chains=2, seed=seed, show_progress=False)
        assert fit.diagnostics.converged
        assert (dv.hmm_states(fit).viterbi == scale_simulation.true_params["states"]).mean() > 0.9
    table = fit.to_frame(units="data").set_index("variable").filter(like="sigma_eps", axis=0)
    assert (np.abs(table["mean"] - [1, 1, 3, 3]) < 4 * table["sd"]).all()
    params = dv.hmm_state_params(fit, units="data")
    np.testing.assert_allclose(params.scales["mean"], table["mean"])
    np.testing.assert_array_equal(params.Phi[0], params.Phi[1])


def test_relabeling_undoes_any_permutation_of_the_states():
    rng, draw_count = np.random.default_rng(1), 300
    expected = Posterior(
        z=rng.normal(0.5, 0.1, (3, draw_count)),
        mu=rng.normal([[[-1], [0], [0]], [[0], [1], [2]]], 0.05, (2, 3, draw_count)),
        phi=rng.normal(size=(1, 2, 2, 1, draw_count)),
        mean_effects=np.empty((2, 0, draw_count)),
        scale=np.ones((2, 1, draw_count)),
        shape=np.full((2, 1, draw_count), np.nan),
        transition_matrix=rng.random((3, 3, draw_count)),
    )
    order, draws = rng.permuted(np.tile(np.arange(3)[:, None], draw_count), axis=0), np.arange(draw_count)
    permuted = replace(
        expected,
        z=expected.z[order, draws],
        mu=expected.mu[:, order, draws],
        transition_matrix=expected.transition_matrix[order[:, None], order, draws],
    )
    np.testing.assert_equal(vars(relabel_states(permuted)), vars(expected))


@pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")
@pytest.mark.parametrize("switch", ["rho", True])
def test_a_state_that_the_data_do_not_need_gets_a_warning_and_no_nan(switch):
    table = dv.simulate_dcvar(80, 0.5, seed=1).data
    with pytest.warns(dv.DataWarning, match="do not need 2 states"):
        fit = dv.dcvar_hmm(table, switch=switch, chains=2, iter_sampling=300, seed=1, show_progress=False)
    assert fit.to_frame().notna().all().all()
    assert dv.rho_trajectory(fit).notna().all().all()


@pytest.mark.slow
def test_a_bounded_state_may_have_a_lower_bound_above_another_states_data():
    options = {"margins": "exponential", "skew_direction": [1, 1], "Phi": np.zeros((2, 2))}
    simulation = dv.simulate_dcvar_hmm(200, (0.1, 0.6), by_state=[{"mu": 0}, {"mu": 4}], seed=1, **options)
    fit = dv.dcvar_hmm(simulation.data, switch=["rho", "mu"], margins="exponential", skew_direction=[1, 1], seed=1)
    mu = dv.draws(fit, "mu", units="data")
    assert (np.abs(mu.mean(("chain", "draw")) - [[0, 0], [4, 4]]) < 0.1 + 4 * mu.std(("chain", "draw"))).all()


def test_switch_is_read_as_in_r():
    assert select_switching("rho") == ()
    assert select_switching(["margins", "rho", "ar"]) == ("phi11", "phi22", "sigma")
    assert len(select_switching(True)) == 6


@pytest.mark.parametrize("switch", [False, "none", [], ["mu"], ["rho", "sigam"]])
def test_a_switch_without_rho_or_with_an_unknown_name_is_refused(switch):
    with pytest.raises(dv.DataError, match="switch"):
        select_switching(switch)
