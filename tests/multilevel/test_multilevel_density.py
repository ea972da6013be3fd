"""The multilevel programs' log densities against the posterior written out row by row with SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support.plain_filter import compute_plain_log_densities
from support.programs import capture_problem, compute_numpy_log_likelihood, list_cases

import dcvar as dv
from dcvar.inference.blocks import build_process_block
from dcvar.model.effects import RANDOM_EFFECTS

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning", "ignore::dcvar.DataWarning")

RESPONSE_SCALES = {
    "exact": lambda y: y,
    "rating": lambda y: np.clip(np.round(y + 3), 1, 5),
    "slider": lambda y: np.clip(y, -0.6, 1.5),
}
WALKS = {"tv_phi": ["phi12", "phi22"], "tv_sigma": True}
CASES = {
    "everything random": ("exact exact", {"mean_covariates": ["x"]}),
    "predictors": ("exact exact", {"random": ["mu1", "ar", "rho"], "predictors": "group*period"}),
    "as in R": ("exact exact", {"random": "phi", "center": True, "standardize": False}),
    "nothing random": ("exact exact", {"random": False, "trend": True}),
    "walks": ("exact exact", {"random": ["mu", "sigma"], **WALKS}),
    "ratings": ("rating rating", {"random": ["mu", "rho"], "predictors": "period"}),
    "trends": ("exact exact", {"tv_mu": "trend", "random": ["mu", "rho"], "predictors": "group*period"}),
    "ratings, varying means": ("rating exact", {"tv_mu": True, "random": "mu", "mean_covariates": ["x"]}),
    "sliders": ("slider exact", {}),
    "ratings, walks": ("slider rating", {"random": "sigma", **WALKS}),
}
GAMMA = {"margins": ["normal", "gamma"], "skew_direction": [1, -1]}
SLOW_CASES = {
    "skewed and heavy": ("exact exact", {"margins": ["skew_normal", "student_t"]}),
    "bounded, walks": (
        "exact exact",
        GAMMA | {"margins": ["exponential", "gamma"], "random": "sigma", **WALKS},
    ),
    "normal beside gamma": ("exact exact", GAMMA),
    "rating beside gamma": ("rating exact", GAMMA),
}
SD_PRIOR_SCALES = dict(zip(RANDOM_EFFECTS, [1, 1, 0.2, 0.2, 0.2, 0.2, 0.5, 0.5, 0.5, 0.2, 0.2], strict=True))


def list_margin_priors(model):
    """Each scale (the mean of a shifted family) and shape, with its prior."""
    lognormal, normal, posterior = stats.lognorm(0.5), stats.norm, model.posterior
    for margin, (scale,), (shape,) in zip(model.spec.margins.flattened, posterior.scale, posterior.shape, strict=True):
        yield from {
            "normal": [(scale, stats.expon())],
            "exponential": [(scale, lognormal)],
            "gamma": [(scale * np.sqrt(abs(shape)), lognormal), (shape, lognormal)],
            "skew_normal": [(scale, normal()), (shape, normal(0, 0.5))],
            "student_t": [(scale, stats.expon()), (shape, stats.gamma(2, 2, 10))],
        }[margin.name]


def list_independent_priors(model, spacing):
    """All parameters but the groups' deviations, each with its prior."""
    posterior, random_effects = model.posterior, model.spec.random_effects
    priors = [
        (posterior.phi, stats.norm(0, 0.5)),
        (posterior.mean_effects, stats.norm()),
        (posterior.z, stats.norm()),
        (spacing, stats.norm(0, 0.75)),
        *list_margin_priors(model),
    ]
    if not random_effects.uses_sample_means:
        priors.append((posterior.mu, stats.norm(0, 2)))
    if random_effects.names:
        scales = np.array([SD_PRIOR_SCALES[name] for name in random_effects.names])[:, None]
        priors.append((posterior.random_effects.sd, stats.t(3, 0, scales)))
        priors.append((posterior.random_effects.predictor_effects, stats.norm(0, scales)))
    return [(values, prior) for values, prior in priors if values.size]


def compute_plain_log_prior(model, spacing):
    """At the first draw."""
    total = sum(prior.logpdf(values)[..., 0].sum() for values, prior in list_independent_priors(model, spacing))
    units, random_effects = model.series.unit_of_group, model.posterior.random_effects
    for k, name in enumerate(model.spec.random_effects.names):
        between, *within = random_effects.sd[:, k, 0] ** 2
        covariance = between * (units[:, None] == units) + sum(within) * np.eye(len(units))
        mean = model.series.predictors.values @ random_effects.predictor_effects[:, k, 0]
        total += stats.multivariate_normal(mean, covariance).logpdf(random_effects.deviations[name][:, 0])
    return total


def make_responses(table, kinds):
    columns = zip(("y1", "y2"), kinds.split(), strict=True)
    return table.assign(**{name: RESPONSE_SCALES[kind](table[name]) for name, kind in columns})


@pytest.mark.parametrize(("kinds", "options"), list_cases(CASES, SLOW_CASES))
def test_fast_plain_and_numpy_densities_agree(make_diary, keywords, kinds, options, tmp_path):
    problem = capture_problem(dv.dcvar_multilevel, make_responses(make_diary(4), kinds), **keywords, **options)
    data, rng, differences, step = problem.data, np.random.default_rng(1), [], 1e-5
    sizes = {
        "population_raw": data["population_raw_count"],
        "effect_sd_raw": data["effect_sd_count"],
        "deviation_raw": data["deviation_count"],
    }
    # The walks' prior is that of a single series, and is the same at both points.
    walks = {
        "walk_sd_raw": rng.normal(size=data["walk_count"]),
        "walk_raw": rng.normal(size=(data["N"], data["walk_count"])),
    }
    for _ in range(2):
        center = rng.normal(size=sum(sizes.values()))
        perturbed = np.vstack([center, center + step * np.eye(len(center)), center - step * np.eye(len(center))])
        boundaries = np.cumsum(list(sizes.values()))[:-1]
        points = [dict(zip(sizes, np.split(row, boundaries), strict=True)) | walks for row in perturbed]
        output = problem.compute_stan_output(points, "deviation_raw", tmp_path)
        model = problem.convert_draws(output)
        spacing = output["population"][data["effect_count"] + 2 + 2 * data["mean_covariate_count"] :][
            : data.get("spacing_count", 0)
        ]

        flat = [values.reshape(-1, len(points)) for values, _ in list_independent_priors(model, spacing)]
        flat += [model.posterior.random_effects.deviations[name] for name in model.spec.random_effects.names]
        up, down = np.split(np.vstack(flat)[:, 1:], 2, axis=1)
        log_jacobian = np.linalg.slogdet((up - down) / (2 * step))[1]

        in_likelihood = model.series.in_likelihood
        log_likelihood = compute_plain_log_densities(model)[in_likelihood].sum()
        in_numpy = compute_numpy_log_likelihood(replace(model, posterior=model.posterior.select_draws(slice(1))))
        assert in_numpy == pytest.approx(log_likelihood, abs=1e-5)
        fast = problem.evaluate_log_density(points[0], jacobian=True)[0]
        differences.append(fast - log_jacobian - log_likelihood - compute_plain_log_prior(model, spacing))
    assert differences[0] == pytest.approx(differences[1], abs=1e-6 if kinds == "exact exact" else 1e-5)


@pytest.mark.parametrize(("kinds", "options"), list_cases(CASES, SLOW_CASES))
def test_a_persons_fit_has_the_panels_densities_at_their_rows(make_diary, keywords, kinds, options):
    settings = {"chains": 1, "iter_warmup": 0, "iter_sampling": 2, "max_treedepth": 1, "seed": 1, "inits": 0}
    table = make_responses(make_diary(4), kinds)
    fit = dv.dcvar_multilevel(table, **keywords, **options, **settings, show_progress=False)
    person = fit.person("p2")
    transitions = np.flatnonzero(fit.series.in_likelihood & (fit.series.labels["unit"][1:] == "p2"))[1:]
    actual = build_process_block(person, slice(0, None)).state_log_density[0, person.series.in_likelihood]
    expected = build_process_block(fit, transitions).state_log_density[0]
    # Alone, a person's first row has no transition, and so takes the walks' values at the next row.
    later = slice(9 if fit.spec.random_walk_names else 0, None)
    np.testing.assert_allclose(actual[later], expected[later])


def test_a_persons_rows_reduce_to_a_few_however_many_they_are():
    problem = capture_problem(dv.dcvar_multilevel, dv.simulate_dcvar_multilevel(3, 500, seed=1).data)
    assert problem.data["node_count"] == 3 * 5 + 2  # and the first row of each person but the first
