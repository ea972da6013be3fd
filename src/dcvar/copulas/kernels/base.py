"""The interface of every kernel, the numerical inverse of h1, and reflection."""

import dataclasses
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dcvar.copulas.probability import Array, Logit, Probability, from_closed_interval

Corner = tuple[int, int]
Shape = tuple[int, ...]
ClosedForms = dict[str, Callable[[], Array]]  # by the name of the measure's method

MEASURES = ("kendall_tau", "spearman_rho", "gini_gamma", "footrule", "schweizer_wolff", "chatterjee_xi")
MAX_ITERATIONS = 200


class Kernel:
    """A copula with its parameters, which are dataclass fields and broadcast against the points.

    Callers silence NumPy's floating-point warnings: a branch that `np.where` discards may overflow.
    """

    has_density = True

    def cdf(self, u: Probability, v: Probability) -> Array:
        raise NotImplementedError

    def logpdf(self, u: Probability, v: Probability) -> Array:
        raise NotImplementedError

    def h1(self, u: Probability, v: Probability) -> Probability:
        """P(V <= v | U = u)."""
        raise NotImplementedError

    def h2(self, u: Probability, v: Probability) -> Probability:
        """P(U <= u | V = v)."""
        return self.swap_arguments().h1(v, u)

    def h1_inverse(self, u: Probability, w: Probability) -> Probability:
        return _solve_h1(self, u, w)

    def swap_arguments(self) -> Kernel:
        """The copula of (V, U). A family that is not exchangeable overrides this."""
        return self

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        u = rng.random(size)
        return u, self.h1_inverse(from_closed_interval(u), from_closed_interval(rng.random(size))).p

    def compute_tail_function(self, corner: Corner, x: Array, y: Array) -> Array:
        """The limit of (mass of the tx by ty rectangle in a corner) / t."""
        return 0.0

    def locate_ridges(self, v: Probability) -> list[Array]:
        """The values of u near which the mass may concentrate, for quadrature."""
        return [v.p, v.q]

    def list_knots(self) -> list[float]:
        """The values of v at which the ridges cross or bend."""
        return [0.5]

    def compute_closed_form(self, measure: str) -> Array | None:
        """A measure of association, by its method's name, or None where it must be integrated."""
        formula = self.get_closed_forms().get(measure)
        return None if formula is None else formula()

    def get_closed_forms(self) -> ClosedForms:
        """The formulas of the measures of association that need no quadrature."""
        return {}


def map_parameters(kernel: Any, function: Callable[[Array], Array]) -> Any:
    """A copy of a kernel in which `function` is applied to every array of parameters."""
    if isinstance(kernel, np.ndarray):
        return function(kernel)
    if not dataclasses.is_dataclass(kernel) or isinstance(kernel, type):
        return kernel
    names = [field.name for field in dataclasses.fields(kernel)]
    fields = {name: map_parameters(getattr(kernel, name), function) for name in names}
    return dataclasses.replace(kernel, **fields)


def _iter_parameter_shapes(kernel: Any) -> Iterator[Shape]:
    if isinstance(kernel, np.ndarray):
        yield kernel.shape
    elif dataclasses.is_dataclass(kernel):
        for field in dataclasses.fields(kernel):
            yield from _iter_parameter_shapes(getattr(kernel, field.name))


def _solve_h1(kernel: Kernel, u: Probability, w: Probability) -> Probability:
    """Bracketed Newton for logit h1 in logit v, which is nearly linear in both tails."""
    shape = np.broadcast_shapes(np.shape(u.logit), np.shape(w.logit), *_iter_parameter_shapes(kernel))

    def flatten_broadcast(values: Array) -> Array:
        return np.broadcast_to(values, shape).ravel()

    kernel = map_parameters(kernel, flatten_broadcast)
    u = Logit(flatten_broadcast(u.logit))
    target = flatten_broadcast(w.logit)
    roots = target.copy()
    active = np.arange(target.size)
    x = target
    low: Array = np.full(target.size, -np.inf)
    high: Array = np.full(target.size, np.inf)
    last_step: Array = np.full(target.size, np.inf)
    for iteration in range(MAX_ITERATIONS):
        v = Logit(x)
        h = kernel.h1(u, v)
        residual = h.logit - target
        low = np.where(residual < 0, x, low)
        high = np.where(residual < 0, high, x)
        log_density = kernel.logpdf(u, v) if kernel.has_density else np.nan
        step = -residual * np.exp(h.log_p + h.log_q - v.log_p - v.log_q - log_density)
        scale = 1 + np.abs(x)
        converged = (np.abs(step) < 1e-9 * scale) & (np.abs(residual) < 1e-6)

        # Newton's steps are accepted inside the bracket while they shrink. Otherwise a finite bracket is
        # bisected, and an infinite one is searched by doubling.
        is_unbounded = np.isinf(high - low)
        max_step = np.where(is_unbounded, 2 * scale, last_step / 2)
        is_accepted = converged | ((x + step > low) & (x + step < high) & (np.abs(step) < max_step))
        fallback = np.where(is_unbounded, -2 * scale * np.sign(residual), (low + high) / 2 - x)
        step = np.where(is_accepted, step, fallback)
        x = x + step
        roots[active] = x

        remaining = np.flatnonzero(~converged & (high - low > 1e-15 * scale) & (np.abs(x) < 1e7))
        if not remaining.size:
            break
        kernel = map_parameters(kernel, operator.itemgetter(remaining))
        u = Logit(u.logit[remaining])
        active, x, target, low, high = (values[remaining] for values in (active, x, target, low, high))
        last_step = np.abs(step[remaining])
        if iteration < 8:
            last_step *= 2
    return Logit(roots.reshape(shape))


@dataclass
class Reflected(Kernel):
    """The copula of (1 - U, V), (U, 1 - V) or both: rotations by 90, 270 and 180 degrees."""

    base: Kernel
    flip_u: bool
    flip_v: bool

    def __post_init__(self) -> None:
        self.has_density = self.base.has_density

    def _reflect_points(self, u: Probability, v: Probability) -> tuple[Probability, Probability]:
        return u.to_complement(self.flip_u), v.to_complement(self.flip_v)

    def cdf(self, u: Probability, v: Probability) -> Array:
        a, b = self._reflect_points(u, v)
        mass = self.base.cdf(a, b)
        if self.flip_u:
            mass = b.p - mass
        if self.flip_v:
            mass = u.p - mass
        return mass

    def logpdf(self, u: Probability, v: Probability) -> Array:
        return self.base.logpdf(*self._reflect_points(u, v))

    def h1(self, u: Probability, v: Probability) -> Probability:
        return self.base.h1(*self._reflect_points(u, v)).to_complement(self.flip_v)

    def h1_inverse(self, u: Probability, w: Probability) -> Probability:
        return self.base.h1_inverse(*self._reflect_points(u, w)).to_complement(self.flip_v)

    def swap_arguments(self) -> Kernel:
        return Reflected(self.base.swap_arguments(), self.flip_v, self.flip_u)

    def sample(self, rng: np.random.Generator, size: Shape) -> tuple[Array, ...]:
        u, v = self.base.sample(rng, size)
        return 1 - u if self.flip_u else u, 1 - v if self.flip_v else v

    def compute_tail_function(self, corner: Corner, x: Array, y: Array) -> Array:
        return self.base.compute_tail_function((corner[0] ^ self.flip_u, corner[1] ^ self.flip_v), x, y)

    def locate_ridges(self, v: Probability) -> list[Array]:
        return [1 - u if self.flip_u else u for u in self.base.locate_ridges(v.to_complement(self.flip_v))]

    def list_knots(self) -> list[float]:
        return [1 - v if self.flip_v else v for v in self.base.list_knots()]

    def get_closed_forms(self) -> ClosedForms:
        formulas = self.base.get_closed_forms()
        if self.flip_u == self.flip_v:
            return formulas
        # One reflection keeps the unsigned measures and negates the others, except the footrule.
        reflected: ClosedForms = {}
        for measure, formula in formulas.items():
            if measure in ("schweizer_wolff", "chatterjee_xi"):
                reflected[measure] = formula
            elif measure != "footrule":
                reflected[measure] = _reverse_sign(formula)
        return reflected


def _reverse_sign(formula: Callable[[], Array]) -> Callable[[], Array]:
    return lambda: -formula()
