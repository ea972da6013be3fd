"""What the filter of latent lags needs to know about a model's data."""

from dataclasses import replace

import numpy as np

from dcvar.measurement.scale import order_by_precision
from dcvar.model.spec import ModelSpec
from dcvar.parameterization.initial_estimates import InitialEstimates

_MAX_CORRELATION = 0.99


def specify_filter(spec: ModelSpec, estimates: InitialEstimates) -> ModelSpec:
    """Return `spec` with the filter's update order, and the correlation that stands in for a copula after a gap."""
    if not spec.dependence.copula.is_elliptical:
        residual_z = np.arctanh(np.clip(estimates.least_squares.rho, -_MAX_CORRELATION, _MAX_CORRELATION))
        spec = replace(spec, dependence=replace(spec.dependence, residual_z=float(residual_z)))
    if spec.measurement.is_continuous:
        return spec
    order = order_by_precision(spec.measurement.scales, estimates.series.values)
    return replace(spec, measurement=replace(spec.measurement, update_order=order))
