"""A copula's distribution functions, its sampler and its measures of association."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from dcvar.copulas.blocks import BLOCK_SIZE, evaluate_in_blocks
from dcvar.copulas.kernels.base import Kernel
from dcvar.copulas.measures import integrate_measure
from dcvar.copulas.probability import TINY, Array, Probability, Score
from dcvar.copulas.structure import Structure
from dcvar.copulas.validation import Seed, create_generator, to_floats, to_probability
from dcvar.errors import DataError, validate_integer

MAX_SAMPLE_SIZE = 10**8


@dataclass(frozen=True, eq=False, repr=False)
class Distribution:
    """The methods of `Copula` that need only its kernel, and not the constructor of another copula."""

    family: Structure
    params: Mapping[str, Array]
    kernel: Kernel
    shape: tuple[int, ...]  # of the parameters

    @np.errstate(all="ignore")
    def _evaluate_formula(
        self, formula: Callable[..., Array], points: Sequence[ArrayLike], *, as_scores: bool = False
    ) -> Array:
        """`formula(kernel, *points)`, where the points are probabilities or normal scores."""
        if len(points) != self.family.dimension:
            raise DataError(
                f"{self.family} has {self.family.dimension} variables, but this call was given "
                f"{len(points)}; pass each variable as its own argument"
            )
        names = ["u", "v"] if len(points) == 2 else [f"u{index + 1}" for index in range(len(points))]
        arrays = list(map(to_floats, points, names, strict=False))
        array_params = self.params if self.shape else {}
        try:
            broadcast = np.broadcast(*arrays, *array_params.values())
        except ValueError:
            shapes = [array.shape for array in arrays]
            raise DataError(f"points of shapes {shapes} do not broadcast with parameters {self.shape}") from None

        def apply_formula(kernel: Kernel, block: Sequence[Array]) -> Array:
            if as_scores:
                return formula(kernel, *map(Score, block))
            return formula(kernel, *map(to_probability, block, names, strict=False))

        def evaluate_block(params: Mapping[str, Array], block: Sequence[Array]) -> Array:
            return apply_formula(self.family.build_kernel(params) if self.shape else self.kernel, block)

        if broadcast.size <= BLOCK_SIZE:
            return apply_formula(self.kernel, arrays)[()]
        return evaluate_in_blocks(evaluate_block, array_params, arrays, broadcast.shape)

    def _evaluate_conditional(
        self, formula: Callable[..., Array], points: Sequence[ArrayLike], *, as_scores: bool = False
    ) -> Array:
        self._require_bivariate()
        return self._evaluate_formula(formula, points, as_scores=as_scores)

    def cdf(self, *points: ArrayLike) -> Array:
        """
        Evaluate the distribution function.

        Parameters
        ----------
        *points : array_like
            One argument for each variable, with values in [0, 1]: `u, v` for a bivariate copula.

        Returns
        -------
        numpy.ndarray
            The values C(u, v).
        """
        return self._evaluate_formula(_compute_bounded_cdf, points)

    def logpdf(self, *points: ArrayLike) -> Array:
        """
        Evaluate the log density.

        Parameters
        ----------
        *points : array_like
            One argument for each variable, with values in [0, 1]: `u, v` for a bivariate copula.

        Returns
        -------
        numpy.ndarray
            The values log c(u, v).
        """
        return self._evaluate_formula(type(self.kernel).logpdf, points)

    def pdf(self, *points: ArrayLike) -> Array:
        """
        Evaluate the density.

        Parameters
        ----------
        *points : array_like
            One argument for each variable, with values in [0, 1]: `u, v` for a bivariate copula.

        Returns
        -------
        numpy.ndarray
            The values c(u, v).
        """
        return np.exp(self.logpdf(*points))

    def h1(self, u: ArrayLike, v: ArrayLike) -> Array:
        """
        Evaluate the conditional distribution function of V given U.

        Parameters
        ----------
        u, v : array_like
            Values in [0, 1].

        Returns
        -------
        numpy.ndarray
            The probabilities P(V <= v | U = u).
        """
        return self._evaluate_conditional(lambda kernel, u, v: _restore_endpoints(kernel.h1(u, v), v), (u, v))

    def h2(self, u: ArrayLike, v: ArrayLike) -> Array:
        """
        Evaluate the conditional distribution function of U given V.

        Parameters
        ----------
        u, v : array_like
            Values in [0, 1].

        Returns
        -------
        numpy.ndarray
            The probabilities P(U <= u | V = v).
        """
        return self._evaluate_conditional(lambda kernel, u, v: _restore_endpoints(kernel.h2(u, v), u), (u, v))

    def h1_inverse(self, u: ArrayLike, w: ArrayLike) -> Array:
        """
        Evaluate the conditional quantile function of V given U.

        Parameters
        ----------
        u : array_like
            The value of U, in [0, 1].
        w : array_like
            The conditional probability, in [0, 1].

        Returns
        -------
        numpy.ndarray
            The v at which h1(u, v) = w.
        """
        return self._evaluate_conditional(lambda kernel, u, w: _restore_endpoints(kernel.h1_inverse(u, w), w), (u, w))

    def h2_inverse(self, w: ArrayLike, v: ArrayLike) -> Array:
        """
        Evaluate the conditional quantile function of U given V.

        Parameters
        ----------
        w : array_like
            The conditional probability, in [0, 1].
        v : array_like
            The value of V, in [0, 1].

        Returns
        -------
        numpy.ndarray
            The u at which h2(u, v) = w.
        """
        return self._evaluate_conditional(
            lambda kernel, w, v: _restore_endpoints(kernel.swap_arguments().h1_inverse(v, w), w), (w, v)
        )

    def logpdf_scores(self, *scores: ArrayLike) -> Array:
        """
        Evaluate the log density from normal scores, accurately where u or v would round to 1.

        Parameters
        ----------
        *scores : array_like
            One normal score for each variable: `a, b` for a bivariate copula.

        Returns
        -------
        numpy.ndarray
            The copula's log density at u = Phi(a) and v = Phi(b).
        """
        return self._evaluate_formula(type(self.kernel).logpdf, scores, as_scores=True)

    def h1_scores(self, a: ArrayLike, b: ArrayLike) -> Array:
        """
        Evaluate `h1` on the scale of normal scores.

        Parameters
        ----------
        a, b : array_like
            The normal scores of u and v.

        Returns
        -------
        numpy.ndarray
            The normal score of h1, which is standard normal and independent of a.
        """
        return self._evaluate_conditional(lambda kernel, u, v: kernel.h1(u, v).score, (a, b), as_scores=True)

    def h2_scores(self, a: ArrayLike, b: ArrayLike) -> Array:
        """
        Evaluate `h2` on the scale of normal scores.

        Parameters
        ----------
        a, b : array_like
            The normal scores of u and v.

        Returns
        -------
        numpy.ndarray
            The normal score of h2, which is standard normal and independent of b.
        """
        return self._evaluate_conditional(lambda kernel, u, v: kernel.h2(u, v).score, (a, b), as_scores=True)

    def h1_inverse_scores(self, a: ArrayLike, z: ArrayLike) -> Array:
        """
        Evaluate `h1_inverse` on the scale of normal scores.

        Parameters
        ----------
        a, z : array_like
            The normal scores of u and of the conditional probability.

        Returns
        -------
        numpy.ndarray
            The b at which h1_scores(a, b) = z. Independent standard normal a and z give a draw (a, b).
        """
        return self._evaluate_conditional(lambda kernel, u, w: kernel.h1_inverse(u, w).score, (a, z), as_scores=True)

    def sample(self, n: int, seed: Seed = None) -> Array:
        """
        Draw from the copula.

        Parameters
        ----------
        n : int
            The number of draws for each set of parameters.
        seed : int or numpy.random.Generator, optional
            The source of randomness.

        Returns
        -------
        numpy.ndarray
            The draws, with axes (draw, the parameters' axes, variable).
        """
        parameter_count = max(1, math.prod(self.shape))
        n = validate_integer(n, "n", 0, MAX_SAMPLE_SIZE // parameter_count)
        rng = create_generator(seed)
        draws = np.empty((n, *self.shape, self.family.dimension))
        step = max(1, BLOCK_SIZE // parameter_count)
        with np.errstate(all="ignore"):
            for start in range(0, n, step):
                block = draws[start : start + step]
                for column, values in enumerate(self.kernel.sample(rng, block.shape[:-1])):
                    block[..., column] = values
        return draws

    def _require_bivariate(self) -> None:
        family = self.family
        if family.dimension == 2:
            return
        if family.has_correlation_matrix:
            pair = f"variables i and j have the bivariate {family.name} copula with rho[i, j]"
        else:
            pair = "each pair of them is independent"
        raise DataError(f"this method needs two variables, but {family} has {family.dimension}; {pair}")

    @np.errstate(all="ignore")
    def _compute_measure(self, measure: str) -> Array:
        self._require_bivariate()
        exact = self.kernel.compute_closed_form(measure)
        if exact is not None:
            return exact + np.zeros(self.shape)
        # Quadrature follows the untransposed copula's ridges; only xi depends on the order.
        untransposed = dataclasses.replace(self.family, transpose=False)
        if self.family.transpose and measure == "chatterjee_xi":
            measure = "chatterjee_xi_transposed"
        params = {name: np.broadcast_to(values, self.shape) for name, values in self.params.items()}
        result = np.empty(self.shape)
        for index in np.ndindex(self.shape):
            kernel = untransposed.build_kernel({name: values[index] for name, values in params.items()})
            result[index] = integrate_measure(kernel, measure)
        return result[()]

    def kendall_tau(self) -> Array:
        """
        Compute Kendall's tau.

        Returns
        -------
        numpy.ndarray
            The probability that two draws are concordant, less the probability that they are discordant.
        """
        return self._compute_measure("kendall_tau")

    def spearman_rho(self) -> Array:
        """
        Compute Spearman's rho.

        Returns
        -------
        numpy.ndarray
            The correlation of U and V.
        """
        return self._compute_measure("spearman_rho")

    def blomqvist_beta(self) -> Array:
        """
        Compute Blomqvist's beta.

        Returns
        -------
        numpy.ndarray
            The value 4 C(1/2, 1/2) - 1.
        """
        self._require_bivariate()
        return 4 * self.cdf(0.5, 0.5) - 1

    def gini_gamma(self) -> Array:
        """
        Compute Gini's gamma.

        Returns
        -------
        numpy.ndarray
            The value 2 E(abs(U + V - 1) - abs(U - V)).
        """
        return self._compute_measure("gini_gamma")

    def footrule(self) -> Array:
        """
        Compute Spearman's footrule.

        Returns
        -------
        numpy.ndarray
            The value 1 - 3 E abs(U - V).
        """
        return self._compute_measure("footrule")

    def schweizer_wolff(self) -> Array:
        """
        Compute Schweizer and Wolff's sigma.

        Returns
        -------
        numpy.ndarray
            The volume between C and uv, times 12: 0 only under independence, and 1 at the Frechet bounds.
        """
        return self._compute_measure("schweizer_wolff")

    def chatterjee_xi(self) -> Array:
        """
        Compute Chatterjee's xi.

        Returns
        -------
        numpy.ndarray
            A value from 0, under independence, to 1, where V is a function of U.
        """
        return self._compute_measure("chatterjee_xi")

    def tail_dependence(self) -> Array:
        """
        Compute the tail dependence coefficient at each corner of the unit square.

        Returns
        -------
        numpy.ndarray
            The coefficients by corner (u, v): [0, 0] is the lower coefficient and [1, 1] the upper.
        """
        self._require_bivariate()
        corners = np.empty((2, 2, *self.shape))
        with np.errstate(all="ignore"):
            for i, j in np.ndindex(2, 2):
                corners[i, j] = self.kernel.compute_tail_function((i, j), 1.0, 1.0)
        return corners


def _compute_bounded_cdf(kernel: Kernel, *points: Probability) -> Array:
    """Clip rounding errors to the Frechet bounds, which also give the edges exactly."""
    upper = functools.reduce(np.minimum, (u.p for u in points))
    lower = np.maximum(1 - sum(u.q for u in points), 0)
    return np.where(upper > TINY, np.clip(kernel.cdf(*points), lower, upper), 0.0)


def _restore_endpoints(result: Probability, argument: Probability) -> Array:
    """A conditional distribution function and its inverse map 0 to 0 and 1 to 1."""
    return np.where(argument.p <= TINY, 0.0, np.where(argument.q <= TINY, 1.0, result.p))
