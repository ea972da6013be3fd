"""The transform that smooths the edges of a hard bound's polytope."""

import numpy as np
import pytest
from support.programs import capture_problem

import dcvar as dv
from dcvar.parameterization.polytope import fit_polytope_transform

pytestmark = pytest.mark.filterwarnings("ignore::dcvar.ConvergenceWarning", "ignore::dcvar.DataWarning")
WEIGHTS = np.full(2000, 5e-4)


def draw_points_near_vertex(count):
    """Faces through nearly one point, and points whose gap above them shrinks towards it."""
    rng = np.random.default_rng(0)
    faces = np.column_stack([rng.standard_normal((count, 2)), rng.exponential(0.1, count)])
    slopes = rng.laplace(size=(2, 2000))
    gap = rng.exponential(size=2000) * np.hypot(*slopes)
    return faces, np.vstack([slopes, np.log(gap)])


@pytest.mark.parametrize("count", [3, 5, 20])
@pytest.mark.parametrize("sharpness", [1, 4])
def test_the_transform_maps_the_preimages_to_the_points_with_its_jacobian(count, sharpness, monkeypatch):
    monkeypatch.setattr("dcvar.parameterization.polytope._MIN_GAIN", -np.inf)
    faces, points = draw_points_near_vertex(count)
    polytope, preimages = fit_polytope_transform(np.vstack([faces, faces]), points, WEIGHTS, sharpness)
    np.testing.assert_allclose(polytope.transform_points(preimages)[0], points, atol=1e-6)

    steps, subset = 1e-5 * np.eye(3), preimages[:, :20]
    jacobian = np.array(
        [
            polytope.transform_points(subset + step[:, None])[0] - polytope.transform_points(subset - step[:, None])[0]
            for step in steps
        ]
    )
    assert np.ptp(np.linalg.slogdet(jacobian.T)[1] - polytope.transform_points(subset)[1]) < 1e-4


def test_points_that_are_already_normal_get_no_transform():
    points = np.random.default_rng(1).standard_normal((3, 2000))
    assert fit_polytope_transform(draw_points_near_vertex(20)[0], points, WEIGHTS, 4) is None


def test_faces_whose_lags_are_collinear_get_no_transform():
    faces = np.array([[0.0, 0, 0], [1, 2, 0.1], [2, 4, 0.5]])
    assert fit_polytope_transform(faces, draw_points_near_vertex(3)[1], WEIGHTS, 1) is None


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("shape", [0.15, 0.3, 0.6])
def test_the_preconditioner_stays_finite_where_the_density_is_infinite_at_the_bound(shape):
    margins = {"margins": "gamma", "skew_direction": 1}
    for seed, rho in enumerate([0.9, -0.5, 0]):
        table = dv.simulate_dcvar(200, rho, seed=seed, skew_params={"shape": shape}, **margins).data
        data = capture_problem(dv.dcvar_constant, table, ["y1", "y2"], **margins).data
        assert all(np.isfinite(data[name]).all() for name in ("polytope_input_map", "phi_cholesky", "margin_cholesky"))


@pytest.mark.slow
def test_draws_within_rounding_error_of_a_face_are_finite():
    margins = {"margins": "gamma", "skew_direction": [1, 1]}
    table = dv.simulate_dcvar(200, 0.5, skew_params={"shape": 0.4}, seed=501, **margins).data
    fit = dv.dcvar_constant(table, ["y1", "y2"], adapt_delta=1 - 0.2 / 9, seed=1, **margins)
    posterior = fit.posterior
    assert all(
        np.isfinite(x).all() for x in (posterior.mu, posterior.phi, posterior.scale, posterior.shape, posterior.z)
    )
