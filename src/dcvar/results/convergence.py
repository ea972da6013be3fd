"""Convergence diagnostics, and the remedy for each failed check."""

from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import numpy as np

from dcvar.model.conditional import build_emission
from dcvar.model.posterior import ModelDraws
from dcvar.model.reporting import build_parameters
from dcvar.model.var import flatten_coefficients
from dcvar.results.pairs import compute_pair_z

MAX_RHAT = 1.01
MIN_ESS = 400
_PATH_POINT_COUNT = 8  # trajectories are smooth, so a few transitions are representative


@dataclass(frozen=True)
class Diagnostics:
    """Convergence diagnostics of a fit. A value that cannot be computed is NaN.

    Attributes
    ----------
    n_divergent, n_max_treedepth : int
        The number of draws that diverged, and that reached `max_treedepth`.
    max_rhat, min_ess_bulk, min_ess_tail : float
        The extremes over the reported parameters and a few time points of each trajectory.
    mean_accept_prob : float
        The mean acceptance probability.
    min_ebfmi : float
        The smallest E-BFMI of the chains. Below 0.3, a chain explores the energy distribution slowly.
        It does not enter `converged`.
    """

    n_divergent: int
    n_max_treedepth: int
    max_rhat: float
    min_ess_bulk: float
    min_ess_tail: float
    mean_accept_prob: float
    min_ebfmi: float = np.nan

    @property
    def mixed(self) -> bool:
        """Whether R-hat is at most 1.01 and both effective sample sizes are at least 400."""
        return self.max_rhat <= MAX_RHAT and self.min_ess_bulk >= MIN_ESS and self.min_ess_tail >= MIN_ESS

    @property
    def converged(self) -> bool:
        """Whether the chains mixed, with no divergence and no hit of the maximum tree depth."""
        return self.mixed and not self.n_divergent and not self.n_max_treedepth

    def list_problems(self) -> dict[str, str]:
        """List the checks that failed.

        Returns
        -------
        dict of str
            The remedy for each problem, keyed by the problem's description.
        """
        problems = {}
        if self.n_divergent:
            problems[_format_count(self.n_divergent, "divergent transition")] = "raise `adapt_delta` towards 1"
        if self.n_max_treedepth:
            problems[f"{_format_count(self.n_max_treedepth, 'hit')} of the tree depth"] = "raise `max_treedepth`"
        # The negated comparisons also report NaN.
        if not self.max_rhat <= MAX_RHAT:
            remedy = "raise `iter_warmup` and `iter_sampling`, and if it stays, simplify the model"
            problems[f"R-hat of {self.max_rhat:.3f}"] = remedy
        min_ess = np.minimum(self.min_ess_bulk, self.min_ess_tail)
        if not min_ess >= MIN_ESS:
            problems[f"an effective sample size of {min_ess:.0f}"] = "raise `iter_sampling`"
        return problems

    def to_dict(self) -> dict[str, float]:
        """Return the diagnostics as a dictionary.

        Returns
        -------
        dict of float
            The value of each attribute.
        """
        return asdict(self)

    def __str__(self) -> str:
        ebfmi_text = "" if np.isnan(self.min_ebfmi) else f", smallest E-BFMI {self.min_ebfmi:.2f}"
        return (
            f"{_format_count(self.n_divergent, 'divergence')}, largest R-hat {self.max_rhat:.3f}, "
            f"smallest ESS {self.min_ess_bulk:.0f} (bulk) and {self.min_ess_tail:.0f} (tail){ebfmi_text}"
        )


def _format_count(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


@cache
def _get_array_statistics() -> Any:
    """Return ArviZ's array statistics with a thread-safe autocovariance.

    ArviZ's own version disables all warnings of the process while it runs. Two concurrent threads would leave
    them disabled permanently, including ConvergenceWarning.
    """
    from arviz_stats.base.array import BaseArray
    from scipy import fft

    class Statistics(BaseArray):
        def autocov(self, ary: np.ndarray, axis: int = -1) -> np.ndarray:
            length = ary.shape[axis]
            padded_length = fft.next_fast_len(2 * length, real=True)  # so that no lag wraps around
            power = np.abs(fft.rfft(ary - ary.mean(axis, keepdims=True), padded_length, axis)) ** 2
            return fft.irfft(power, padded_length, axis).take(np.arange(length), axis) / length

    return Statistics()


def compute_rhat_and_ess(draws: np.ndarray, chains: int) -> dict[str, np.ndarray]:
    """Return R-hat and the effective sample sizes of each row of (quantity, draw)."""
    by_chain = draws.reshape(len(draws), chains, -1)
    if by_chain.shape[-1] < 8:
        return dict.fromkeys(("rhat", "ess_bulk", "ess_tail"), np.full(len(draws), np.nan))
    # ArviZ gives no R-hat for one chain, but its two halves can be compared.
    rhat_chains = by_chain if chains > 1 else draws[:, draws.shape[-1] % 2 :].reshape(len(draws), 2, -1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return {
            "rhat": _get_array_statistics().rhat(rhat_chains),
            "ess_bulk": _get_array_statistics().ess(by_chain, method="bulk"),
            "ess_tail": _get_array_statistics().ess(by_chain, method="tail", prob=(0.05, 0.95)),
        }


def select_diagnostic_draws(model: ModelDraws) -> np.ndarray:
    """Return the draws (quantity, draw) on which R-hat and ESS are computed.

    They are the reported parameters, and each time-varying parameter at a few transitions.
    """
    # Rank-based diagnostics are identical for the copula's parameter and its link transform.
    duplicate_name = f"z_{model.spec.dependence.copula.parameter_name}"
    parameter_draws = [parameter.flat for name, parameter in build_parameters(model).items() if name != duplicate_name]

    transitions = np.flatnonzero(model.series.in_likelihood)
    positions = np.linspace(0, len(transitions) - 1, _PATH_POINT_COUNT).astype(int)
    emission = build_emission(model, transitions[positions])

    # Scales, VAR coefficients and means are checked at every third selected transition.
    other_paths = [*emission.scales, *flatten_coefficients(emission.phi)]
    other_paths += [emission.levels[model.spec.mean_names.index(name)] for name in model.spec.mean.varying_means]
    paths = [z[0] for z in compute_pair_z(emission)] + [path[0, 1::3] for path in other_paths]
    return np.vstack(parameter_draws + [draws for draws in paths if len(draws) > 1])


def compute_min_ebfmi(energy: np.ndarray) -> float:
    """Return the smallest energy Bayesian fraction of missing information of `energy` (chain, draw)."""
    if energy.shape[-1] < 2:
        return np.nan
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(_get_array_statistics().bfmi(energy).min())


def compute_diagnostics(draws: np.ndarray, stats: dict[str, np.ndarray], max_treedepth: int) -> Diagnostics:
    statistics = compute_rhat_and_ess(draws, len(stats["lp"]))
    return Diagnostics(
        n_divergent=int(stats["diverging"].sum()),
        n_max_treedepth=int((stats["tree_depth"] >= max_treedepth).sum()),
        max_rhat=float(statistics["rhat"].max()),
        min_ess_bulk=float(statistics["ess_bulk"].min()),
        min_ess_tail=float(statistics["ess_tail"].min()),
        mean_accept_prob=float(stats["acceptance_rate"].mean()),
        min_ebfmi=compute_min_ebfmi(stats["energy"]),
    )
