"""The model specification: plain data that says which model is fitted.

    y[t] = level[t] + sum over p of Phi[p] (y[t - p] - level[t - p]) + e[t]

The innovations e[t] have the given margins, joined by a copula. Every model is one `ModelSpec`; a multilevel
model sets `random_effects`, and a latent-variable model sets `indicators`.
"""

from dataclasses import dataclass, field
from typing import final

from dcvar.margins import FAMILIES, Margin
from dcvar.margins.by_state import MarginByState
from dcvar.measurement.scale import ResponseScale
from dcvar.measurement.thresholds import count_spacings
from dcvar.model.copula import CopulaSpec
from dcvar.model.effects import (
    EFFECTS,
    TRENDS,
    Effect,
    list_coefficients,
    list_means,
    list_pair_names,
    list_random_effects,
    list_scales,
)
from dcvar.model.priors import Priors
from dcvar.model.vine import list_pairs

MAX_STATES = 12


@final
@dataclass(frozen=True, kw_only=True)
class MeanSpec:
    """The conditional mean. Its covariates are those of the series."""

    lag_count: int = 1  # equal to that of the series
    time_varying: tuple[str, ...] = ()  # the means and the coefficients that follow a random walk
    switching: tuple[str, ...] = ()  # "mu" and the coefficients that differ between hidden states
    has_intercept: bool = True  # otherwise the means are zero, and the series is not centred
    has_latent_lags: bool = False  # some fitted row follows a gap or a partial row, or starts a run

    @property
    def varying_means(self) -> tuple[str, ...]:
        return tuple(name for name in self.time_varying if name.startswith("mu"))

    @property
    def varying_coefficients(self) -> tuple[str, ...]:
        return tuple(name for name in self.time_varying if name.startswith("phi"))


@final
@dataclass(frozen=True, kw_only=True)
class MarginsSpec:
    """The distribution of each variable's innovations."""

    # A margin for each variable: one such tuple if all hidden states share its parameters, else one a state.
    by_state: tuple[tuple[Margin, ...], ...] = ((Margin("normal"), Margin("normal")),)
    is_time_varying: bool = False  # each log scale follows a random walk, unless it is mean-reverting
    is_mean_reverting: bool = False  # each time-varying variance follows a GARCH recursion

    @property
    def is_switching(self) -> bool:
        return len(self.by_state) > 1

    @property
    def has_shared_families(self) -> bool:
        """Whether all states have the same families, so that only the data distinguish the states."""
        return len(set(self.by_state)) == 1

    @property
    def flattened(self) -> tuple[Margin, ...]:
        """Ordered by state, then by variable."""
        return tuple(margin for margins in self.by_state for margin in margins)

    @property
    def by_variable(self) -> tuple[Margin | MarginByState, ...]:
        """Each variable's margin, whose methods take arrays that lead with the state axis."""
        return tuple(
            margins[0] if len(set(margins)) == 1 else MarginByState(margins)
            for margins in zip(*self.by_state, strict=True)
        )

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(margin.name for margin in self.flattened)

    @property
    def is_normal(self) -> bool:
        return set(self.names) == {"normal"}


@final
@dataclass(frozen=True, kw_only=True)
class DependenceSpec:
    """The copula, and how its parameter z on the real line varies.

    With one state, z[t] = z + covariates[t] beta + walk[t]. With several, each state has its own z. With more
    than two variables, that holds for each pair of the C-vine of `model/vine.py`.
    """

    copula: CopulaSpec = field(default_factory=CopulaSpec)
    has_random_walk: bool = False
    has_covariates: bool = False
    walk_starts_late: bool = False  # the walk is still zero at the first transition in the likelihood
    state_count: int = 1
    # Under a copula that is not elliptical, atanh of the innovations' correlation, which the filter needs.
    residual_z: float = 0.0
    vine_order: tuple[int, ...] = ()  # the variable at each vine position; by default their own order

    @property
    def is_switching(self) -> bool:
        return self.state_count > 1

    @property
    def has_path(self) -> bool:
        """Whether z is a function of time, as opposed to a constant or a function of the hidden state."""
        return self.has_random_walk or self.has_covariates

    @property
    def is_constant(self) -> bool:
        return not (self.has_path or self.is_switching)


@final
@dataclass(frozen=True, kw_only=True)
class MeasurementSpec:
    """How each variable's latent value is observed: exactly, censored, or as an ordinal response."""

    scales: tuple[ResponseScale, ...] = (ResponseScale(), ResponseScale())
    update_order: tuple[int, ...] = ()  # in which the variables update the filter; by default their own
    has_observed_lags: bool = False  # a lag is the response and not its latent value, as in fits of format 1
    has_item_means: bool = False  # each variable is the mean of its items

    def get_update_order(self) -> tuple[int, ...]:
        return self.update_order or tuple(range(len(self.scales)))

    @property
    def is_continuous(self) -> bool:
        return all(scale.kind == "continuous" for scale in self.scales)

    @property
    def spacing_count(self) -> int:
        """The number of free parameters among all thresholds."""
        return sum(count_spacings(len(scale.levels)) for scale in self.scales)


@final
@dataclass(frozen=True, kw_only=True)
class IndicatorSpec:
    """The items that measure latent variables. Fixed values are on the standardised scale."""

    loadings: tuple[float | None, ...]  # for each item; None where estimated
    error_sds: tuple[float | None, ...]
    has_intercepts: bool = True  # if so, the latent means are 0
    has_free_initial_state: bool = False  # otherwise a run's first state has SD 1 and no correlation
    scales: tuple[ResponseScale, ...] = ()  # for each item; empty if all are continuous
    update_order: tuple[int, ...] = ()  # in which the items update the filter; by default their own

    @property
    def is_continuous(self) -> bool:
        return not self.scales

    @property
    def item_scales(self) -> tuple[ResponseScale, ...]:
        return self.scales or (ResponseScale(),) * len(self.loadings)

    @property
    def spacing_count(self) -> int:
        """The number of free parameters among all thresholds."""
        return sum(count_spacings(len(scale.levels)) for scale in self.scales)

    def get_update_order(self) -> tuple[int, ...]:
        return self.update_order or tuple(range(len(self.loadings)))


@final
@dataclass(frozen=True, kw_only=True)
class RandomEffectsSpec:
    """The effects that differ between people, or between a person's conditions."""

    names: tuple[str, ...] = tuple(EFFECTS)
    uses_sample_means: bool = False  # each group's sample means replace its estimated means

    @property
    def has_trends(self) -> bool:
        return TRENDS[0] in self.names


@final
@dataclass(frozen=True, kw_only=True)
class CustomProgram:
    """How the `stan_file` that was sampled differs from the bundled program."""

    has_bundled_priors: bool
    likelihood_change: str | None  # why its likelihood may be another; None if it is provably the same


@final
@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    mean: MeanSpec = field(default_factory=MeanSpec)
    margins: MarginsSpec = field(default_factory=MarginsSpec)
    dependence: DependenceSpec = field(default_factory=DependenceSpec)
    measurement: MeasurementSpec = field(default_factory=MeasurementSpec)
    indicators: IndicatorSpec | None = None
    random_effects: RandomEffectsSpec | None = None
    priors: Priors = field(default_factory=Priors)
    custom_program: CustomProgram | None = None

    @property
    def has_bundled_likelihood(self) -> bool:
        return self.custom_program is None or self.custom_program.likelihood_change is None

    @property
    def has_bundled_priors(self) -> bool:
        return self.custom_program is None or self.custom_program.has_bundled_priors

    @property
    def variable_count(self) -> int:
        return len(self.measurement.scales)

    @property
    def lag_count(self) -> int:
        return self.mean.lag_count

    @property
    def is_bivariate_var1(self) -> bool:
        return self.variable_count == 2 and self.lag_count == 1

    @property
    def pairs(self) -> tuple[tuple[int, int], ...]:
        return list_pairs(self.variable_count)

    @property
    def vine_order(self) -> tuple[int, ...]:
        return self.dependence.vine_order or tuple(range(self.variable_count))

    @property
    def mean_names(self) -> tuple[str, ...]:
        return list_means(self.variable_count)

    @property
    def coefficients(self) -> dict[str, tuple[int, ...]]:
        """Each coefficient's index in (lag, response, predictor), by name."""
        return list_coefficients(self.variable_count, self.lag_count)

    @property
    def scale_names(self) -> tuple[str, ...]:
        return list_scales(self.variable_count)

    @property
    def pair_names(self) -> tuple[str, ...]:
        return list_pair_names(self.variable_count)

    @property
    def effects(self) -> dict[str, Effect]:
        """Every effect that can vary in a model of this size, including the trends, by name."""
        return list_random_effects(self.variable_count, self.lag_count, self.vine_order)

    @property
    def needs_filter(self) -> bool:
        """Whether the model is sampled in state-space form, which also has mean walks and soft barriers."""
        if not self.is_bivariate_var1 or self.mean.varying_means:
            return True
        # The other programs for one series with constant scales have hard bounds.
        is_plain = not (self.margins.is_time_varying or self.switching or self.indicators)
        if is_plain and any(margin.barrier for margin in self.margins.flattened):
            return True
        return self.mean.has_latent_lags or not (self.indicators or self.measurement).is_continuous

    @property
    def switching(self) -> tuple[str, ...]:
        """What differs between hidden states beside the dependence."""
        return (*self.mean.switching, "sigma") if self.margins.is_switching else self.mean.switching

    @property
    def random_walk_names(self) -> tuple[str, ...]:
        """The effects that have a path: a random walk, or mean-reverting volatility."""
        names = list(self.mean.time_varying)
        if self.margins.is_time_varying:
            names += self.scale_names
        if self.dependence.has_random_walk:
            names += self.pair_names
        return tuple(names)

    @property
    def latent_walk_names(self) -> tuple[str, ...]:
        """The effects whose paths are sampled. Mean-reverting volatility is a function of the earlier rows."""
        if not self.margins.is_mean_reverting:
            return self.random_walk_names
        return tuple(name for name in self.random_walk_names if name not in self.scale_names)

    @property
    def kind(self) -> str:
        """The model's name in the R package."""
        if self.random_effects:
            return "multilevel"
        if self.indicators:
            return "sem"
        if self.dependence.is_switching:
            return "hmm"
        if self.dependence.has_covariates:
            return "covariate"
        return "dcvar" if self.dependence.has_random_walk else "constant"

    @property
    def prior_names(self) -> set[str]:
        """The fields of `Priors` that this model uses."""
        dependence, indicators, random_effects = self.dependence, self.indicators, self.random_effects
        is_used = {
            "mu_sd": self.mean.has_intercept and not (random_effects and random_effects.uses_sample_means),
            "phi_sd": self.lag_count,
            "z_rho_sd": True,
            "mean_effect_sd": not indicators,
            "sigma_mean": any(FAMILIES[name].uses_scale_prior for name in self.margins.names),
            "mu_step_mean": self.mean.varying_means,
            "tau_phi_mean": self.mean.varying_coefficients,
            "tau_sigma_mean": self.margins.is_time_varying and not self.margins.is_mean_reverting,
            "persistence_weight": self.margins.is_mean_reverting,
            "reversion_weight": self.margins.is_mean_reverting,
            "sigma_omega_mean": dependence.has_random_walk,
            "beta_sd": dependence.has_covariates,
            "stay_weight": dependence.is_switching,
            "switch_weight": dependence.is_switching,
            "threshold_sd": (indicators or self.measurement).spacing_count,
            "loading_sd": indicators and None in indicators.loadings,
            "sigma_e_median": indicators and None in indicators.error_sds,
        }
        names = {name for name, condition in is_used.items() if condition}
        if random_effects:
            effects = self.effects
            names |= {f"tau_{effects[name].group}_scale" for name in random_effects.names}
        return names
