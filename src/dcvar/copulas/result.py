"""`CopulaFit`: a maximum pseudo-likelihood estimate, with its errors and criteria."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy import special

from dcvar.copulas.dominance import compute_empirical_copula
from dcvar.copulas.families import Copula, Family
from dcvar.copulas.leave_one_out import compute_held_out_log_density
from dcvar.copulas.matrix_search import MatrixSearch
from dcvar.copulas.plots import plot_observations
from dcvar.copulas.probability import Array
from dcvar.copulas.ranks import Ranks, compute_ranks
from dcvar.copulas.search import Search
from dcvar.copulas.serial import estimate_variance_inflation, select_block_length
from dcvar.copulas.uncertainty import (
    estimate_sandwich_covariance,
    find_unidentified,
    resample_estimates,
    transform_covariance,
)
from dcvar.copulas.validation import Range, Seed, create_generator
from dcvar.errors import DataError, emit_warning, make_choice_error, validate_integer

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

DEFAULT_REPLICATES = 200
MAX_REPLICATES = 10**6
CIC_VARIANTS = ("rerank", "fukumoto")


@lru_cache(maxsize=256)
def get_search(family: Family) -> Search:
    return MatrixSearch(family) if family.has_correlation_matrix else Search(family)


@dataclass(eq=False, repr=False)
class CopulaFit:
    """
    A fitted copula, as `fit` returns it.

    Errors and criteria that cost more than the fit are computed on first use.

    Parameters
    ----------
    copula : Copula
        The copula at the estimate.
    loglik : float
        The maximum of the log pseudo-likelihood.
    ranks : Ranks
        The sample.
    coordinates : numpy.ndarray
        The estimate in the optimizer's coordinates.
    given_block_length : int, optional
        The `block_length` that was passed to `fit`.
    seed : int or numpy.random.Generator, default 0
        The source of randomness for the standard errors' bootstrap.
    """

    copula: Copula
    loglik: float
    ranks: Ranks
    coordinates: Array
    given_block_length: int | None = None
    seed: Seed = 0

    @property
    def _search(self) -> Search:
        return get_search(self.family)

    @cached_property
    def _labels(self) -> tuple[str, ...]:
        return self._search.list_labels(self.ranks.names or range(self.family.dimension))

    def _select_labels(self, is_selected: Array) -> tuple[str, ...]:
        return tuple(itertools.compress(self._labels, self._search.include_dependents(is_selected)))

    @property
    def family(self) -> Family:
        """The family that was fitted."""
        return self.copula.family

    @property
    def params(self) -> dict[str, float]:
        """The estimates, by name. In a correlation matrix, that of the columns a and b is "rho[a,b]"."""
        if self.family.has_correlation_matrix:
            return dict(zip(self._labels, self._search.to_estimates(self.coordinates).tolist(), strict=True))
        return {name: float(value) for name, value in self.copula.params.items()}

    @property
    def correlation(self) -> pd.DataFrame:
        """The correlation matrix of a Gaussian or t copula of more than two variables, labelled by the columns."""
        import pandas as pd

        if not self.family.has_correlation_matrix:
            raise AttributeError(f"{self.family} has no correlation matrix; its estimates are in `params`")
        names = list(self.ranks.names)
        return pd.DataFrame(self.copula.params["rho"], index=names, columns=names, copy=True)

    @property
    def n(self) -> int:
        """The number of rows that were fitted."""
        return self.ranks.n

    @property
    def n_dropped(self) -> int:
        """The number of incomplete rows."""
        return self.ranks.dropped_count

    @cached_property
    def n_effective(self) -> float:
        """The number of independent rows that carry as much evidence; below `n` under serial dependence."""
        if self.given_block_length == 1:
            return float(self.n)
        is_pairwise = self.family.dimension == 2 or not self.family.kappa
        return self.n / estimate_variance_inflation(self.ranks, is_pairwise=is_pairwise)

    @property
    def aic(self) -> float:
        """Akaike's information criterion; lower is better."""
        return 2 * self.coordinates.size - 2 * self.loglik

    @property
    def bic(self) -> float:
        """Schwarz's Bayesian information criterion; lower is better."""
        return math.log(self.n) * self.coordinates.size - 2 * self.loglik

    @property
    def on_boundary(self) -> tuple[str, ...]:
        """The parameters at an end of their range. If there is one, there are no standard errors."""
        search = self._search
        return self._select_labels((self.coordinates <= search.low) | (self.coordinates >= search.high))

    @property
    def suggested_rotations(self) -> tuple[int, ...]:
        """The rotations that reverse the dependence, if the estimate is on the boundary at independence."""
        if abs(self.loglik) > 1e-8 * self.n or not self.on_boundary:
            return ()
        rotation = self.family.rotation
        if self.family.fold:  # reflect v, which turns a U into an inverted U
            return (270 - rotation,)
        return (90, 270) if rotation in (0, 180) else (0, 180)

    @cached_property
    def block_length(self) -> int:
        """The block length of the bootstrap; above 1 if the rows are serially dependent."""
        return self.given_block_length or select_block_length(self.ranks)

    @cached_property
    def _coordinate_covariance(self) -> Array:
        if self.block_length > 1:
            return np.atleast_2d(np.cov(self._resample_coordinates(DEFAULT_REPLICATES, self.seed).T))
        with np.errstate(all="ignore"):
            return estimate_sandwich_covariance(self._search, self.coordinates, self.ranks)

    @cached_property
    def unidentified(self) -> tuple[str, ...]:
        """The parameters that the data do not bound, which have no standard error or Wald interval."""
        if self.on_boundary or not self.coordinates.size:
            return ()
        with np.errstate(all="ignore"):
            return self._select_labels(find_unidentified(self._search, self.coordinates, self._coordinate_covariance))

    @cached_property
    def covariance(self) -> Array:
        """The covariance of the estimates; NaN on a boundary and for `unidentified` parameters."""
        size = self.coordinates.size
        if self.on_boundary or not size:
            return np.full((size, size), np.nan)
        with np.errstate(all="ignore"):
            covariance = transform_covariance(self._search, self.coordinates, self._coordinate_covariance)
        is_unidentified = np.array([name in self.unidentified for name in self.params])
        covariance[is_unidentified, :] = np.nan
        covariance[:, is_unidentified] = np.nan
        return covariance

    @property
    def se(self) -> dict[str, float]:
        """The standard errors, from `covariance`."""
        return dict(zip(self.params, np.sqrt(np.diag(self.covariance)).tolist(), strict=True))

    @np.errstate(all="ignore")
    def _resample_coordinates(self, replicates: int, seed: Seed) -> Array:
        rng = create_generator(seed)
        return resample_estimates(self._search, self.coordinates, self.ranks, replicates, self.block_length, rng)

    def bootstrap(self, replicates: int = DEFAULT_REPLICATES, *, seed: Seed = None) -> pd.DataFrame:
        """
        Refit on resamples of the rows, drawn in blocks of `block_length` and ranked again.

        Parameters
        ----------
        replicates : int, default 200
            The number of resamples.
        seed : int or numpy.random.Generator, optional
            The source of randomness.

        Returns
        -------
        pandas.DataFrame
            The estimates, with a row for each resample and a column for each parameter.
        """
        import pandas as pd

        replicates = validate_integer(replicates, "replicates", 2, MAX_REPLICATES)
        if not self.coordinates.size:
            raise DataError(f"{self.family} has no parameters to resample")
        coordinates = self._resample_coordinates(replicates, seed)
        with np.errstate(all="ignore"):
            return pd.DataFrame(self._search.to_estimates(coordinates), columns=list(self._labels))

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """
        Tabulate the estimates with their standard errors and Wald intervals.

        Parameters
        ----------
        level : float, default 0.95
            The coverage of the intervals, which are clipped to the base parameters' ranges.

        Returns
        -------
        pandas.DataFrame
            A row for each parameter, with the columns `estimate`, `se`, `lower`, `upper`, `on_boundary`
            and `unidentified`.
        """
        import pandas as pd

        level = Range(0, 1, open=True).validate_values(level, "level")
        table = pd.DataFrame({"estimate": self.params, "se": self.se}, dtype=float)
        half_width = special.ndtri((1 + level) / 2) * table["se"]
        table["lower"] = table["estimate"] - half_width
        table["upper"] = table["estimate"] + half_width
        for name, valid_range in self.family.ranges.items():
            rows = [label for label in self._labels if label.partition("[")[0] == name]
            table.loc[rows, "lower":] = table.loc[rows, "lower":].clip(valid_range.low, valid_range.high)
        table["on_boundary"] = table.index.isin(self.on_boundary)
        table["unidentified"] = table.index.isin(self.unidentified)
        return table

    def cvm(self) -> float:
        """
        Compute the Cramer-von Mises statistic.

        Returns
        -------
        float
            The sum over the rows of the squared difference between the fitted and the empirical copula.
        """
        differences = self.copula.cdf(*self.ranks.uniform) - compute_empirical_copula(self.ranks)
        return float(np.square(differences).sum())

    def cvm_pvalue(self, replicates: int = DEFAULT_REPLICATES, *, seed: Seed = None) -> float:
        """
        Test the fit by a parametric bootstrap of `cvm`, which assumes independent rows.

        Parameters
        ----------
        replicates : int, default 200
            The number of samples, each of which is given the data's ties and refitted.
        seed : int or numpy.random.Generator, optional
            The source of randomness.

        Returns
        -------
        float
            The p-value.
        """
        replicates = validate_integer(replicates, "replicates", 1, MAX_REPLICATES)
        rng = create_generator(seed)
        if self.block_length > 1:
            emit_warning("the rows are serially dependent, so this p-value is unreliable; test residuals instead")
        statistics = [fit_ranks(self._simulate_ranks(rng), self.family).cvm() for _ in range(replicates)]
        exceedance_count = int(np.count_nonzero(np.array(statistics) >= self.cvm()))
        return (exceedance_count + 1) / (replicates + 1)

    def _simulate_ranks(self, rng: np.random.Generator) -> Ranks:
        """A sample from the fitted copula, on the same scale as the data."""
        draws = self.copula.sample(self.n, rng).T
        if self.ranks.given_scores is not None:
            ranks = compute_ranks(draws)
            ranks.given_scores = draws
            return ranks
        indices = draws.argsort().argsort()
        return Ranks(np.take_along_axis(np.sort(self.ranks.values), indices, 1), self.ranks.tie_weight)

    def cic(self, variant: Literal["rerank", "fukumoto"] = "rerank") -> float:
        """
        Compute the copula information criterion, by leave-one-out cross-validation.

        Parameters
        ----------
        variant : {"rerank", "fukumoto"}, default "rerank"
            Whether the remaining rows are ranked again, or keep their ranks as in Fukumoto's paper.
            The variants are equal for a fit with `uniform=True`.

        Returns
        -------
        float
            The mean held-out log density. Larger is better, and -2 n times it is on the scale of AIC.
        """
        if variant not in CIC_VARIANTS:
            raise make_choice_error("variant of CIC", variant, CIC_VARIANTS)
        rerank = variant == "rerank"
        with np.errstate(all="ignore"):
            return float(compute_held_out_log_density(self._search, self.coordinates, self.ranks, rerank).mean())

    def plot(self, ax: Axes | None = None) -> Axes:
        """
        Plot the observations under the fitted density's contours and, for a fold, the curve g.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is made.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        self.copula._require_bivariate()
        scale = "rank" if self.ranks.given_scores is None else "uniform score"
        labels = [f"{name} ({scale})" for name in self.ranks.names]
        return plot_observations(self.copula, self.ranks.uniform.T, labels, ax)

    def __repr__(self) -> str:
        # Tables of fits are printed, so this computes no standard error.
        text = f"{self.copula!r} fitted to {self.n} rows"
        if self.n_dropped:
            text += f" ({self.n_dropped} incomplete dropped)"
        text += f", AIC {self.aic:.2f}"
        if self.on_boundary:
            text += f", on a boundary: {', '.join(self.on_boundary)}"
        if self.suggested_rotations:
            text += f"; try rotation={' or '.join(map(str, self.suggested_rotations))}"
        return f"<{text}>"


@np.errstate(all="ignore")
def fit_ranks(ranks: Ranks, family: Family, block_length: int | None = None, seed: Seed = 0) -> CopulaFit:
    """Fit a family to a validated sample."""
    search = get_search(family)
    coordinates = search.find_maximum(ranks)
    params = {name: value[()] for name, value in search.to_parameters(coordinates).items()}
    copula = Copula(family, params, family.build_kernel(params), ())
    loglik = float(copula.kernel.logpdf(*ranks.points).sum())
    return CopulaFit(copula, loglik, ranks, coordinates, block_length, seed)
