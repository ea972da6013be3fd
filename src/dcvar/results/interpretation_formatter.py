"""Classify the trajectory of the dependence, and word the result."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from dcvar.data import TimeSeriesData
from dcvar.data.describe import format_time
from dcvar.model.reporting import build_parameters
from dcvar.results.fitted_model import FittedModel
from dcvar.results.pairs import convert_vine_z, join_names
from dcvar.results.segments import Segment, are_different, compute_sign_probability, find_turning_segments, get_end_rows
from dcvar.results.summary import format_estimate

_MAX_LISTED_CHANGES = 4
_STRENGTH_LABELS = ("very weak", "weak", "moderate", "strong")
_MAGNITUDE_LABELS = ("negligible", "small", "moderate", "large")
_HEADLINES = {
    "strengthening": "It strengthened.",
    "weakening": "It weakened.",
    "reversal": "It reversed its sign.",
    "shift": "It shifted, although its sign is uncertain.",
    "dip": "It dipped and then recovered{}.",
    "peak": "It peaked and then fell back{}.",
    "fluctuating": "It fluctuated.",
}


@dataclass(frozen=True)
class InterpretationFormatter:
    """Writes the sentences of `interpret_rho_trajectory`, whose arguments its fields are."""

    fit: FittedModel
    threshold: float
    probability: float  # adjusted for the number of claims
    strength_breaks: np.ndarray
    magnitude_breaks: np.ndarray
    pair: int = 0  # the index of the pair of variables

    def format_pair(self) -> str:
        return join_names([self.fit.series.names[variable] for variable in self.fit.spec.pairs[self.pair]])

    def classify_trajectory(self, windows: list[Segment], overall: Segment) -> tuple[str, list[Segment], list[str]]:
        """Return the pattern, its segments and its description. `overall` spans all the `windows`."""
        error_rate = 1 - self.probability
        credible, likely, possible = (
            find_turning_segments(windows, self.threshold, 1 - factor * error_rate) for factor in (1, 2, 4)
        )
        if len(credible) > 1:
            # Once a change is established, omitting a likely change would misstate the shape.
            segments = max(credible, likely, key=len)
            pattern = self._classify_segments(segments)
            return pattern, segments, [self._format_headline(pattern, segments), *self._describe_changes(segments)]

        # Twice the SD over time equals the size of a single step halfway. It can only rule out a change,
        # because an HMM with redundant states varies in every draw although the dependence is constant.
        variation = 2 * np.std([window.draws for window in windows], axis=0)
        variation_probability = np.mean(variation > self.threshold)
        if variation_probability <= 4 * error_rate and len(possible) == 1:
            evidence = format_probability(1 - variation_probability)
            return "stable", [overall], [f"It was stable: it varied by less than {self.threshold:g} ({evidence})."]

        sentence = (
            "The data cannot tell whether it changed: no two periods clearly differ, but changes of up to "
            f"{np.quantile(variation, self.probability):.2f} remain plausible."
        )
        if len(possible) > 1:
            changes = np.diff([segment.draws for segment in possible], axis=0)
            evidence = format_probability(compute_sign_probability(changes))
            shape = self._classify_segments(possible).replace("fluctuating", "fluctuation")
            sentence += f" There is weak evidence of a {shape} ({evidence}), which is too little to rely on."
        return "unclear", [overall], [sentence]

    def describe_level(self, draws: np.ndarray) -> str:
        strength = _STRENGTH_LABELS[np.searchsorted(self.strength_breaks, abs(draws.mean()))]
        if not self._has_credible_sign(draws):
            strength = "not clearly different from zero"
        elif self.fit.spec.dependence.copula.family.monotone:
            conjunction = "though" if strength == _STRENGTH_LABELS[0] else "and"
            sign = "positive" if draws.mean() > 0 else "negative"
            strength = f"{strength} {conjunction} {sign}"
        return f"{strength}, at {format_estimate(draws)}"

    def describe_covariate_effects(self) -> tuple[list[str], bool]:
        """Return a sentence for each covariate, and whether any effect has a credible sign."""
        names, copula = self.fit.series.covariates.names, self.fit.spec.dependence.copula
        if not names:
            return [], False
        effects, sentences = self._get_covariate_effects(), []
        for name, effect in zip(names, effects, strict=True):
            if self._has_credible_sign(effect):
                direction = "rises" if effect.mean() > 0 else "falls"
                evidence = format_probability(compute_sign_probability(effect))
                claim = f"Its {copula.parameter_name} {direction} with {name} ({evidence})"
            else:
                claim = f"The data cannot tell whether {name} affects it"
            sentences.append(f"{claim}: {copula.link.name} changes by {format_estimate(effect, '.2g')} for each unit.")
        return sentences, any(map(self._has_credible_sign, effects))

    def describe_states(self) -> list[str]:
        copula, posterior = self.fit.spec.dependence.copula, self.fit.posterior
        if not self.fit.spec.dependence.is_switching:
            return []
        z = posterior.z
        if self.fit.spec.variable_count > 2:
            z = np.arctanh(convert_vine_z(self.fit.spec, posterior.pair_z)[self.pair])
        correlations = copula.compute_equivalent_correlation(z[:, None], posterior.copula_parameters)
        estimates = [f"state {state}, {format_estimate(draws)}" for state, draws in enumerate(correlations[:, 0], 1)]
        return [f"The model's states, which it separates whether or not the data need them: {'; '.join(estimates)}."]

    def list_caveats(self) -> list[str]:
        fit, copula = self.fit, self.fit.spec.dependence.copula
        caveats = []
        if shape_description := copula.describe_shape(fit.posterior.copula_parameters, fit.series.names):
            caveats.append(shape_description)
        if copula.is_gaussian:
            scale = "contemporaneous correlations of the innovations"
        else:
            scale = f"correlations of a Gaussian copula with the same {copula.get_measure_label()}"
        caveats.append(f"Levels are {scale}, with 95% credible intervals.")
        if (pair_count := len(fit.spec.pairs)) > 1:
            caveats.append(f"Each claim allows for the number of pairs, which is {pair_count}.")
        if not fit.diagnostics.converged:
            caveats.append("THE CHAINS DID NOT CONVERGE, so do not rely on this.")
        return caveats

    def format_conclusion(self, pattern: str, segments: list[Segment]) -> str:
        """Report the largest change, the clearest covariate effect or, failing both, the level."""
        series, copula = self.fit.series, self.fit.spec.dependence.copula
        is_correlation = copula.parameter_name == "rho" and copula.family.monotone
        quantity = "contemporaneous correlation" if is_correlation else "Gaussian-equivalent correlation"
        pair = self.format_pair()
        if len(segments) > 1:
            earlier, later = max(pairwise(segments), key=lambda step: abs(step[1].mean - step[0].mean))
            change = _format_evidence(later.draws - earlier.draws, ("a decrease", "an increase"))
            return (
                f"The {quantity} of {pair} was {earlier.mean:z.2f} {format_period(series, earlier)} and "
                f"{later.mean:z.2f} {format_period(series, later)}, a change of {change}."
            )
        if pattern == "covariates":
            effects = zip(series.covariates.names, self._get_covariate_effects(), strict=True)
            name, draws = max(effects, key=lambda effect: abs(effect[1].mean()) / effect[1].std())
            effect = _format_evidence(draws, ("a negative effect", "a positive effect"), ".2g")
            return f"For each unit of {name}, {copula.link.name} of {pair} changed by {effect}."

        # The probability of a sign says nothing if the family allows only one.
        has_either_sign = copula.family.signed and copula.family.monotone
        level = _format_evidence(
            segments[0].draws, ("a negative value", "a positive value") if has_either_sign else None
        )
        if pattern == "constant":
            return f"The {quantity} of {pair} was {level}."
        return f"The {quantity} of {pair} averaged {level}, with no clear change over time."

    def _get_covariate_effects(self) -> np.ndarray:
        """Return this pair's effects (covariate, draw)."""
        effects = build_parameters(self.fit)["beta"].values
        return effects if self.fit.spec.variable_count == 2 else effects[self.pair]

    def _has_credible_sign(self, draws: np.ndarray) -> bool:
        return compute_sign_probability(draws) >= self.probability

    def _classify_segments(self, segments: list[Segment]) -> str:
        if len(segments) > 3:
            return "fluctuating"
        first, second = segments[:2]
        is_first_nonzero, is_second_nonzero = (
            self._has_credible_sign(first.draws),
            self._has_credible_sign(second.draws),
        )
        is_reversal = is_first_nonzero and is_second_nonzero and first.mean * second.mean < 0
        if is_first_nonzero == is_second_nonzero:
            is_stronger = abs(second.mean) > abs(first.mean)
        else:
            is_stronger = is_second_nonzero

        if len(segments) == 3:
            return "peak" if is_stronger and not is_reversal else "dip"
        if not (is_first_nonzero or is_second_nonzero):
            return "shift"
        if is_reversal:
            return "reversal"
        return "strengthening" if is_stronger else "weakening"

    def _format_headline(self, pattern: str, segments: list[Segment]) -> str:
        first, second, last = segments[0], segments[1], segments[-1]
        qualifier = ""
        if are_different(first, last, self.threshold, self.probability):
            is_partial_return = (last.mean - first.mean) * (second.mean - first.mean) > 0
            qualifier = " in part" if is_partial_return else " past its first level"
        return _HEADLINES[pattern].format(qualifier)

    def _describe_changes(self, segments: list[Segment]) -> list[str]:
        sentences = [f"At first, {self._describe_segment(segments[0])}."]
        if len(segments) > _MAX_LISTED_CHANGES + 1:
            lowest, *_, highest = sorted(segments, key=lambda segment: segment.mean)
            return [
                *sentences,
                f"It then turned {len(segments) - 2} times.",
                f"At its lowest, {self._describe_segment(lowest)}.",
                f"At its highest, {self._describe_segment(highest)}.",
                f"Finally, {self._describe_segment(segments[-1])}.",
            ]
        for previous, segment in pairwise(segments):
            change = segment.draws - previous.draws
            magnitude = _MAGNITUDE_LABELS[np.searchsorted(self.magnitude_breaks, abs(change.mean()))]
            direction = "up" if change.mean() > 0 else "down"
            sentences.append(
                f"Then, {self._describe_segment(segment)}: a {magnitude} change of {format_estimate(change)}, "
                f"{direction} with {format_probability(compute_sign_probability(change))}."
            )
        return sentences

    def _describe_segment(self, segment: Segment) -> str:
        return f"{format_period(self.fit.series, segment)}, it was {self.describe_level(segment.draws)}"


def format_period(series: TimeSeriesData, segment: Segment) -> str:
    first, last = (_format_row_time(series, row) for row in get_end_rows(series, segment))
    return f"from {first} to {last}"


def _format_evidence(draws: np.ndarray, outcomes: tuple[str, str] | None, format_spec: str = "z.2f") -> str:
    """Return the mean, the interval, and the probability of the likelier of `outcomes`: negative, then positive."""
    lower, upper = np.quantile(draws, (0.025, 0.975))
    evidence = f"95% credible interval {lower:{format_spec}} to {upper:{format_spec}}"
    if outcomes:
        outcome = outcomes[1] if draws.mean() > 0 else outcomes[0]
        evidence += f"; {outcome} has posterior {format_probability(compute_sign_probability(draws))}"
    return f"{draws.mean():{format_spec}} ({evidence})"


def _format_row_time(series: TimeSeriesData, row: int) -> str:
    """A diary's time of day is synthetic, for plotting, so only its day is reported."""
    label = series.labels.iloc[[row]]
    if "day" not in label:
        is_numeric = label["time"].dtype.kind in "iuf"
        return f"{series.time_name} {format_time(series, row)}" if is_numeric else format_time(series, row)
    day = label["day"].iloc[0]
    day_text = str(day.date()) if isinstance(day, pd.Timestamp) else f"day {day}"
    return f"{day_text} of period {label['period'].iloc[0]}" if "period" in label else day_text


def format_probability(probability: float) -> str:
    return "probability above 0.99" if probability > 0.99 else f"probability {probability:.2f}"
