"""A verbal description of the dependence over time, based on posterior probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from dcvar.data import TimeSeriesData
from dcvar.errors import DataError
from dcvar.results.contrast import compute_phase_means
from dcvar.results.fitted_model import FittedModel, require_sampled_rows, validate_fit
from dcvar.results.interpretation_effects import describe_varying_effects
from dcvar.results.interpretation_formatter import InterpretationFormatter
from dcvar.results.pairs import build_pair_index, compute_equivalent_correlations, stack_pair_tables
from dcvar.results.panel_members import require_single_series
from dcvar.results.quantiles import summarize_draws
from dcvar.results.segments import Segment, build_window_masks, build_windows, get_end_rows
from dcvar.results.summary import format_as_text

_UNCHANGED_PATTERNS = ("constant", "stable", "unclear")


class Interpretation(str):
    """The text that `interpret_rho_trajectory` returns, with its conclusions as attributes.

    Attributes
    ----------
    changed : bool
        Whether the text claims a change in the dependence.
    pattern : str
        For a change, "strengthening", "weakening", "reversal", "shift", "dip", "peak", "fluctuating" or
        "covariates". Otherwise "stable", "unclear" or, if the model allows no change, "constant". With more than
        two variables it is that of the leading pair: the one that changed most or, if none changed, the strongest.
        It is "stable" only if every pair is.
    patterns : pandas.Series
        The pattern of each pair, indexed by `variable_1` and `variable_2`.
    stages : pandas.DataFrame
        The periods that the text distinguishes, with the columns `start`, `end`, `mean`, `sd`, `q2.5` and `q97.5`.
        With more than two variables, `variable_1` and `variable_2` come first.
    changed_effects : tuple of str
        The VAR coefficients and the means, such as "phi11" and "mu2", for which the text claims a change.
    conclusion : str
        The last sentence, for a paper: the main estimate, its credible interval and its posterior probability.
    """

    changed: bool
    pattern: str
    patterns: pd.Series
    stages: pd.DataFrame
    changed_effects: tuple[str, ...]
    conclusion: str

    def __repr__(self) -> str:
        return format_as_text(self.splitlines())

    __str__ = __repr__


@dataclass(frozen=True)
class _PairInterpretation:
    pattern: str
    segments: list[Segment]
    sentences: list[str]
    conclusion: str

    @property
    def has_changed(self) -> bool:
        return self.pattern not in _UNCHANGED_PATTERNS

    @property
    def priority(self) -> tuple[bool, float, float]:
        """Pairs are ranked by whether they changed, then by how much, and then by their strength."""
        means = [segment.mean for segment in self.segments]
        return self.has_changed, float(np.ptp(means)), abs(means[0])


def interpret_rho_trajectory(
    fit: FittedModel,
    threshold: float = 0.1,
    strength_breaks: Sequence[float] = (0.2, 0.4, 0.7),
    magnitude_breaks: Sequence[float] = (0.1, 0.3, 0.5),
    *,
    probability: float = 0.975,
) -> Interpretation:
    """Describe in words how strong the dependence is and whether it changed.

    Any copula is graded by the correlation of the Gaussian copula with equal dependence. The text also covers the
    VAR coefficients and the means that can change, and ends with a sentence for a paper. With more than two
    variables it has a paragraph for each pair, and `probability` is adjusted for the number of pairs.

    Parameters
    ----------
    fit : Fit
        A fit to a single series.
    threshold : float, default 0.1
        The smallest change in a correlation, a standardised coefficient or a standardised mean that is reported.
    strength_breaks : sequence of float, default (0.2, 0.4, 0.7)
        The absolute correlations that separate very weak, weak, moderate and strong dependence.
    magnitude_breaks : sequence of float, default (0.1, 0.3, 0.5)
        The absolute differences that separate negligible, small, moderate and large changes.
    probability : float, default 0.975
        The posterior probability that the direction of a change must have.

    Returns
    -------
    Interpretation
        A string with the attributes `changed`, `pattern`, `patterns`, `stages`, `changed_effects` and `conclusion`.
    """
    validate_fit(fit)
    require_single_series(fit, "interpret_rho_trajectory")
    require_sampled_rows(fit, "interpret_rho_trajectory")
    if not isinstance(threshold, Real) or not 0 < threshold < 2:
        raise DataError(f"`threshold` must be a positive change in correlation, such as 0.1, not {threshold!r}")
    if not isinstance(probability, Real) or not 0.9 <= probability < 1:
        raise DataError(f"`probability` must be at least 0.9 and below 1, not {probability!r}")
    # Bonferroni's adjustment: each pair's random walk and covariates can each cause a false claim.
    cause_count = max(len(fit.series.covariates.names) + int(fit.spec.dependence.has_random_walk), 1)
    formatter = InterpretationFormatter(
        fit=fit,
        threshold=threshold,
        probability=1 - (1 - probability) / (cause_count * len(fit.spec.pairs)),
        strength_breaks=_validate_breaks("strength_breaks", strength_breaks),
        magnitude_breaks=_validate_breaks("magnitude_breaks", magnitude_breaks),
    )
    masks = build_window_masks(fit.series)
    pairs = [
        _interpret_pair(replace(formatter, pair=index), build_windows(masks, averages))
        for index, averages in enumerate(compute_phase_means(fit, compute_equivalent_correlations, masks))
    ]
    leading_pair = max(pairs, key=lambda pair: pair.priority)
    effects = describe_varying_effects(fit, masks, threshold, probability)
    lines = pairs[0].sentences if len(pairs) == 1 else [" ".join(pair.sentences) for pair in pairs]
    if fit.spec.dependence.is_constant:
        subject = "it" if len(pairs) == 1 else "the dependence"
        lines.append(f"This model holds {subject} constant, so it cannot show a change; dcvar and dcvar_hmm can.")
    lines += [*(effect.sentence for effect in effects), *formatter.list_caveats(), leading_pair.conclusion]

    interpretation, names = Interpretation("\n".join(lines)), fit.series.names
    interpretation.patterns = pd.Series([pair.pattern for pair in pairs], build_pair_index(names), name="pattern")
    interpretation.pattern = leading_pair.pattern
    if leading_pair.pattern == "stable" and (interpretation.patterns == "unclear").any():
        interpretation.pattern = "unclear"
    interpretation.changed = leading_pair.has_changed
    stages = [_build_segment_table(fit.series, pair.segments) for pair in pairs]
    interpretation.stages = stack_pair_tables(stages, names, position=0)
    interpretation.changed_effects = tuple(effect.name for effect in effects if effect.has_changed)
    interpretation.conclusion = leading_pair.conclusion
    return interpretation


def _interpret_pair(formatter: InterpretationFormatter, windows: list[Segment]) -> _PairInterpretation:
    sizes = [window.size for window in windows]
    overall_draws = np.average([window.draws for window in windows], axis=0, weights=sizes)
    overall = Segment(0, formatter.fit.n_observations, overall_draws)
    level = formatter.describe_level(overall_draws)
    effect_sentences, has_covariate_effect = formatter.describe_covariate_effects()

    pattern, segments = "constant", [overall]
    change_sentences: list[str] = []
    if not formatter.fit.spec.dependence.is_constant:
        level += " on average"
        pattern, segments, change_sentences = formatter.classify_trajectory(windows, overall)
        if has_covariate_effect and pattern in ("stable", "unclear"):
            pattern = "covariates"
            change_sentences = ["It changes with the covariates, with no clear trend over time."]
    sentences = [
        f"The dependence of {formatter.format_pair()} was {level}.",
        *change_sentences,
        *effect_sentences,
        *formatter.describe_states(),
    ]
    return _PairInterpretation(pattern, segments, sentences, formatter.format_conclusion(pattern, segments))


def _build_segment_table(series: TimeSeriesData, segments: list[Segment]) -> pd.DataFrame:
    first_rows, last_rows = np.transpose([get_end_rows(series, segment) for segment in segments])
    times = series.labels["time"].array
    columns = summarize_draws(np.array([segment.draws for segment in segments]), (0.025, 0.975))
    return pd.DataFrame({"start": times[first_rows], "end": times[last_rows], **columns})


def _validate_breaks(argument: str, breaks: Sequence[float]) -> np.ndarray:
    values = np.asarray(breaks)
    if values.shape != (3,) or values.dtype.kind not in "fiu" or not (np.diff(values, prepend=0) > 0).all():
        raise DataError(f"`{argument}` must be three increasing positive numbers, not {breaks!r}")
    return values
