"""A fit's plots by name. Each module is imported when one of its plots is first drawn."""

from importlib import import_module
from typing import Any

from dcvar.errors import make_choice_error
from dcvar.results.fitted_model import FittedModel

# A fit's plots by name: the module and the function.
PLOTS = {
    "rho": ("paths", "plot_rho"),
    "mean": ("paths", "plot_mean_trajectory"),
    "sigma": ("paths", "plot_sigma_trajectory"),
    "phi": ("matrices", "plot_phi"),
    "phi_trajectory": ("paths", "plot_phi_trajectory"),
    "network": ("network", "plot_network"),
    "states": ("states", "plot_hmm_states"),
    "transition": ("matrices", "plot_transition"),
    "diagnostics": ("diagnostics", "plot_diagnostics"),
    "residuals": ("residuals", "plot_residuals"),
    "pit": ("checks", "plot_pit"),
    "ppc": ("checks", "plot_ppc"),
    "forecast": ("forecast", "plot_forecast"),
    "impulse_response": ("forecast", "plot_impulse_response"),
    "random_effects": ("random_effects", "plot_random_effects"),
    "latent_states": ("latent_states", "plot_latent_states"),
}


def plot_fit(fit: FittedModel, type: str | None = None, **options: Any) -> Any:
    """Draw the plot of that name. "phi" shows the coefficients' trajectories if they are time-varying."""
    name = _choose_default_plot(fit) if type is None else type
    if not isinstance(name, str) or name not in PLOTS:
        raise make_choice_error("plot type", name, PLOTS)
    module, function = PLOTS["phi_trajectory" if name == "phi" and fit.spec.mean.varying_coefficients else name]
    return getattr(import_module(f"{__package__}.{module}"), function)(fit, **options)


def _choose_default_plot(fit: FittedModel) -> str:
    if fit.spec.random_effects and fit.spec.random_effects.names:
        return "random_effects"
    return "latent_states" if fit.spec.indicators else "rho"
