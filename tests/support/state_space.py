"""The likelihood of a state-space program, apart from its priors."""

import numpy as np

from dcvar.inference.blocks import iter_blocks


def build_data_without_rows(data):
    """The changes to the normal program's data that leave only its priors."""
    zeros = {name: 0 * data[name] for name in ("design", "is_exact", "exact_count")}
    return zeros | {"interval_index": np.ones_like(data["interval_index"])}


def compute_stan_log_likelihood(problem, point):
    """Stan's log likelihood, and the number of initial rows that it leaves out to remove the priors."""
    data, log_density = problem.data, problem.evaluate_log_density(point)[0]
    if data["scored_count"] == problem.series.in_likelihood.sum():
        changes = {"scored_count": 1, "scored_node": data["scored_node"][:1], "gap_index": data["gap_index"][:1]}
        skipped_count = 1
    else:  # the rows are compressed
        changes, skipped_count = build_data_without_rows(data), 0
    # Stan omits the normal constant of each exact value.
    constant = data["exact_count"][data["scored_node"][skipped_count:] - 1].sum() * np.log(2 * np.pi) / 2
    return log_density - problem.evaluate_log_density(point, **changes)[0] - constant, skipped_count


def compute_numpy_log_densities(model):
    """The log density of each row in the likelihood, at the first draw."""
    (block,) = iter_blocks(model, "predicted")
    return block.compute_log_density()[model.series.in_likelihood, 0]
