"""Probabilities that keep their accuracy in both tails.

A plain u rounds to 1 at 8.3 standard deviations. So kernels take and return a `Probability`, which is held on
the scale that it came in and converted, once, to each scale that a formula asks for.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

Array = Any  # a float or an array of floats; all of them broadcast
TINY = 1e-300
LOG_EPSILON = -37.0  # below this, 1 + exp(x) rounds to 1


def find_minimum(x: Array) -> float:
    """The minimum, or NaN if there is one; on a small array this is quicker than `min`."""
    return x.item(x.argmin()) if x.size else np.inf


def find_maximum(x: Array) -> float:
    """The maximum, or NaN if there is one."""
    return x.item(x.argmax()) if x.size else -np.inf


def to_arrays(*values: Array) -> tuple[Array, ...]:
    """Constants as arrays, which NumPy would otherwise convert at each use."""
    return tuple(map(np.asarray, values))


def log_add(a: Array, b: Array) -> Array:
    """log(e^a + e^b); several times faster than `np.logaddexp`, whose loop is not vectorised."""
    high = np.maximum(a, b)
    return high + np.log1p(np.exp(np.fmin(np.minimum(a, b) - high, 0.0)))


def softplus(x: Array) -> Array:
    """log(1 + e^x), without overflow."""
    return np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x)))


def log_softplus(x: Array) -> Array:
    """log(log(1 + e^x)), without underflow."""
    return np.where(x < LOG_EPSILON, x, np.log(softplus(x)))


def log_softplus_inverse(s: Array) -> Array:
    """log(exp(e^s) - 1), without underflow or overflow."""
    x = np.exp(s)
    return np.where(s < LOG_EPSILON, s, x + np.log(-np.expm1(-x)))


class Probability:
    """A probability `p` and its complement `q`. Subclasses start from another scale."""

    def __init__(self, p: Array, q: Array) -> None:
        self.p = p
        self.q = q

    @cached_property
    def log_p(self) -> Array:
        return np.where(self.p < 0.5, np.log(self.p), np.log1p(-self.q))

    @cached_property
    def log_q(self) -> Array:
        return np.where(self.q < 0.5, np.log(self.q), np.log1p(-self.p))

    @cached_property
    def logit(self) -> Array:
        return self.log_p - self.log_q

    @cached_property
    def loglog(self) -> Array:
        """log(-log p), the scale of the extreme-value families."""
        return np.where(self.log_q < LOG_EPSILON, self.log_q, np.log(-self.log_p))

    @cached_property
    def score(self) -> Array:
        """The standard normal quantile."""
        return np.copysign(special.ndtri_exp(np.minimum(self.log_p, self.log_q)), self.log_p - self.log_q)

    def to_complement(self, where: Array = True) -> Probability:
        """The complement, at the elements that the mask `where` selects."""
        if not getattr(where, "ndim", 0):
            return Complement(self) if where else self
        return Complement(self, where) if where.any() else self


class ExactProbability(Probability):
    """From a number strictly between 0 and 1, taken as exact."""

    def __init__(self, p: Array) -> None:
        self.p = p

    q = cached_property(lambda self: 1 - self.p)
    log_p = cached_property(lambda self: np.log(self.p))
    log_q = cached_property(lambda self: np.log1p(-self.p))
    loglog = cached_property(lambda self: np.log(-self.log_p))
    score = cached_property(lambda self: special.ndtri(self.p))


class Score(Probability):
    """From a standard normal quantile."""

    def __init__(self, score: Array) -> None:
        self.score = score

    p = cached_property(lambda self: special.ndtr(self.score))
    q = cached_property(lambda self: special.ndtr(-self.score))
    log_p = cached_property(lambda self: special.log_ndtr(self.score))
    log_q = cached_property(lambda self: special.log_ndtr(-self.score))


class Logit(Probability):
    """From log(p / q)."""

    def __init__(self, logit: Array) -> None:
        self.logit = logit

    p = cached_property(lambda self: 1 / (1 + np.exp(-self.logit)))
    q = cached_property(lambda self: 1 / (1 + np.exp(self.logit)))
    log_p = cached_property(lambda self: -softplus(-self.logit))
    log_q = cached_property(lambda self: -softplus(self.logit))


class LogLog(Probability):
    """From log(-log p)."""

    def __init__(self, loglog: Array) -> None:
        self.loglog = loglog

    p = cached_property(lambda self: np.exp(self.log_p))
    q = cached_property(lambda self: -np.expm1(self.log_p))
    log_p = cached_property(lambda self: -np.exp(self.loglog))
    log_q = cached_property(lambda self: -softplus(-log_softplus_inverse(self.loglog)))


class Complement(Probability):
    """1 - `source`, at every element or at those that the mask `where` selects."""

    def __init__(self, source: Probability, where: Array = None) -> None:
        self.source = source
        self.where = where

    def _select_attribute(self, masked: str, unmasked: str) -> Array:
        value = getattr(self.source, masked)
        return value if self.where is None else np.where(self.where, value, getattr(self.source, unmasked))

    def _apply_sign(self, value: Array) -> Array:
        return -value if self.where is None else np.where(self.where, -value, value)

    p = cached_property(lambda self: self._select_attribute("q", "p"))
    q = cached_property(lambda self: self._select_attribute("p", "q"))
    log_p = cached_property(lambda self: self._select_attribute("log_q", "log_p"))
    log_q = cached_property(lambda self: self._select_attribute("log_p", "log_q"))
    logit = cached_property(lambda self: self._apply_sign(self.source.logit))
    score = cached_property(lambda self: self._apply_sign(self.source.score))


class Concatenated(Probability):
    """Two arrays end to end, so that a long formula runs once for both."""

    def __init__(self, first: Probability, second: Probability) -> None:
        self.parts = (first, second)
        self.p = np.concatenate((first.p, second.p), -1)
        if type(first) is ExactProbability and type(second) is ExactProbability:
            self.q = 1.0 - self.p
        else:
            self.q = np.concatenate((first.q, second.q), -1)

    logit = cached_property(lambda self: np.concatenate([part.logit for part in self.parts], -1))


def from_closed_interval(p: Array) -> Probability:
    """From a number in [0, 1]. The ends, where a density has only a limit, move inside by `TINY`."""
    return Probability(np.maximum(p, TINY), np.maximum(1 - p, TINY))
