"""The order of the variables in the C-vine, which the order of `vars` must not affect."""

from dataclasses import replace

import numpy as np

from dcvar.model.spec import ModelSpec
from dcvar.parameterization.initial_estimates import InitialEstimates


def choose_vine_order(spec: ModelSpec, estimates: InitialEstimates) -> ModelSpec:
    """The variables with the strongest residual correlations come first, so that their pairs are conditioned least."""
    if spec.variable_count == 2:
        return spec
    strengths = np.abs(estimates.least_squares.correlation).sum(axis=0)
    order = tuple(np.argsort(-strengths, kind="stable").tolist())
    return replace(spec, dependence=replace(spec.dependence, vine_order=order))
