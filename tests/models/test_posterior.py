"""Selection of draws from a `Posterior`."""

from dataclasses import asdict, replace

import numpy as np
import pytest

from dcvar.model.posterior import IndicatorDraws, LagCenter, Posterior, RandomEffectDraws, RandomWalkDraws


def build_posterior(draws):
    """Return a posterior with every field set, in which each element is its position plus 100 times `draws`."""

    def build_array(*shape):
        return np.arange(np.prod(shape)).reshape(*shape, 1) + 100 * draws

    walk = RandomWalkDraws(
        path=build_array(6), step_sd=build_array(1)[0], shared_path=build_array(3), shared_steps=(-1, 0, 1)
    )
    return Posterior(
        mu=build_array(2, 1),
        phi=build_array(1, 2, 2, 1),
        mean_effects=build_array(2, 0),
        scale=build_array(2, 1),
        shape=np.full((2, 1, 1), np.nan),  # a constant, whose draw axis has length 1
        z=build_array(2),
        beta=build_array(3),
        transition_matrix=build_array(2, 2),
        copula_parameters={"nu": build_array(1)[0]},
        random_walks={"z": walk},
        custom_variables={"extra": build_array(2)},
        thresholds={1: build_array(4)},
        lag_center=LagCenter(offset=np.ones((2, 3, 1)), mean_weight=build_array(2, 3)),
        random_effects=RandomEffectDraws(deviations={"mu1": build_array(3)}, sd=build_array(1, 1)),
        indicators=IndicatorDraws(
            loadings=build_array(4),
            error_sd=build_array(4),
            intercepts=build_array(4),
            initial_sd=build_array(2),
            initial_z=build_array(1)[0],
            latent_states=build_array(7, 2),
        ),
    )


DRAWS = np.arange(6)
POSTERIOR = build_posterior(DRAWS)


@pytest.mark.parametrize("selection", [slice(1, 4), slice(0, None, 2), slice(5, 6), np.array([4, 0, 4, 2])], ids=str)
def test_a_selection_applies_to_every_nested_array_except_the_constants(selection):
    np.testing.assert_equal(asdict(POSTERIOR.select_draws(selection)), asdict(build_posterior(DRAWS[selection])))


def test_a_slice_gives_views():
    selected = POSTERIOR.select_draws(slice(1, 4))
    assert np.shares_memory(selected.random_walks["z"].path, POSTERIOR.random_walks["z"].path)


def test_indices_give_contiguous_arrays():
    assert POSTERIOR.select_draws(np.array([3, 1])).indicators.latent_states.flags.c_contiguous


def test_selecting_walk_times_changes_only_the_paths():
    walk = POSTERIOR.random_walks["z"]
    expected = replace(POSTERIOR, random_walks={"z": replace(walk, path=walk.path[:2])})
    np.testing.assert_equal(asdict(POSTERIOR.select_walk_times(slice(2))), asdict(expected))
