"""A margin means the same in the simulator, the fit and every result."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import known

import dcvar as dv
from dcvar.margins import resolve_margins
from dcvar.model.spec import MarginsSpec

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning")

DRAW_COUNT = 40
ZERO_PHI = np.zeros((2, 2))
# Each family's reported names, a shape, and SciPy's distribution at a scale of 1.
MARGINS = {
    "normal": (["sigma_eps"], np.nan, stats.norm()),
    "exponential": (["sigma_exp"], np.nan, stats.expon()),
    "gamma": (["sigma_gam", "shape_gam"], 2, stats.gamma(2, scale=2**-0.5)),
    "skew_normal": (["omega", "delta"], 0.8, stats.skewnorm(4 / 3)),
    "student_t": (["sigma_student", "nu"], 5, stats.t(5)),
}
MODELS = {
    "constant": lambda data, **options: known.build_known_fit(data, n_draws=DRAW_COUNT, **options),
    "walk": lambda data, **options: known.build_walk_fit(data, 0.1, DRAW_COUNT, **options),
    "hmm": lambda data, **options: known.build_hmm_fit(data, [0, 0.8], [[0.9, 0.1], [0.2, 0.8]], DRAW_COUNT, **options),
}


@pytest.mark.parametrize("directions", list(itertools.product((1, -1), repeat=2)))
def test_replicates_and_breakpoint_data_keep_the_sign_of_rho_whatever_the_skew(directions):
    fit = known.build_known_fit(
        known.simulate_table(), n_draws=50, mu=np.zeros((2, 1, 1)), phi=np.zeros((1, 2, 2, 1, 1))
    )
    margins = MarginsSpec(by_state=(resolve_margins("exponential", directions),))
    fit = replace(fit, spec=replace(fit.spec, margins=margins))
    options = {"margins": "exponential", "skew_direction": directions, "Phi": ZERO_PHI, "seed": 1}
    for innovations in (
        np.moveaxis(dv.replicates(fit, 50).values[1:], -1, 0).reshape(-1, 2),
        dv.simulate_breakpoint_data(2000, rho_before=0.6, rho_after=0.6, **options).Y[1:],
    ):
        error = 2 / 3 / np.sqrt(len(innovations))  # of Kendall's tau under independence, where it is largest
        assert stats.kendalltau(*innovations.T).statistic == pytest.approx(2 / np.pi * np.arcsin(0.6), abs=4 * error)
        np.testing.assert_array_equal(np.sign(stats.skew(innovations)), directions)


@pytest.mark.parametrize("margin", MARGINS)
@pytest.mark.parametrize("model", MODELS)
def test_every_extractor_sees_the_scale_of_every_model_and_margin(model, margin, tmp_path):
    names, shape, distribution = MARGINS[margin]
    data = known.simulate_table(20, sigma_eps=known.SD / 5)  # well inside any bound
    mu = known.MU[:, None, None] + np.linspace(-1e-7, 1e-7, DRAW_COUNT)  # LOO at a bound needs draws that differ
    MODELS[model](data, margins=margin, shape=np.full((2, 1, 1), shape), mu=mu).save(tmp_path / "fit.nc")
    fit = dv.load(tmp_path / "fit.nc")

    np.testing.assert_allclose(fit.coef()[names[0]], known.SD)
    for name in names:
        assert name in dv.var_params(fit)
        assert name in fit.idata["posterior"]
        assert f"{name}[2]" in repr(fit.summary())
    np.testing.assert_allclose(dv.sigma_trajectory(fit)["mean"], np.repeat(known.SD * distribution.std(), 19))

    first = known.compute_innovations(data)[:, 0] / known.SD[0] + distribution.mean()
    np.testing.assert_allclose(dv.pit_values(fit).query("variable == 'y1'")["pit"], distribution.cdf(first), atol=1e-6)
    assert dv.draws(fit, "log_lik").shape == (1, DRAW_COUNT, 19)
    for table in (fit.fitted(), fit.predict(), fit.loo().pointwise, dv.dependence_summary(fit)):
        assert np.isfinite(table.select_dtypes(float)).all().all()
    with pytest.raises(dv.DataError, match="unknown variable"):
        dv.draws(fit, "omega" if margin == "normal" else "sigma_eps")


def test_a_time_varying_skew_normal_scale_means_the_same_in_simulator_fit_and_pit():
    alpha, sd = 4, np.linspace([1, 3], [3, 0.5], 199)
    options = {
        "sigma_eps": None,
        "sigma_trajectory": sd,
        "margins": "skew_normal",
        "skew_params": {"alpha": alpha},
    }
    data, standard = known.simulate_table(200, **options), stats.skewnorm(alpha)
    omega, floor = sd / standard.std(), 0.01
    paths = np.log((omega - floor) / (omega[0] - floor))
    fields = {"walks": {f"scale{d + 1}": (paths[:, d, None], 0.1) for d in range(2)}}
    fields |= {"scale": omega[0, :, None, None], "shape": np.full((2, 1, 1), alpha / np.hypot(1, alpha))}
    fit = known.build_known_fit(data, n_draws=DRAW_COUNT, margins="skew_normal", **fields)

    np.testing.assert_allclose(dv.sigma_trajectory(fit)["mean"], sd.T.ravel())
    expected = standard.cdf(known.compute_innovations(data) / omega + standard.mean())
    np.testing.assert_allclose(dv.pit_values(fit)["pit"][: 2 * 199], expected.T.ravel(), atol=1e-6)
    # One seed gives the same normal scores under any margin.
    np.testing.assert_allclose(
        expected, stats.norm.cdf(known.compute_innovations(known.simulate_table(200)) / known.SD), atol=1e-6
    )
