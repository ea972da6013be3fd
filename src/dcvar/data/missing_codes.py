"""Detection of the numbers and category labels that are likely to be codes for a missing value.

A valid value that is refused costs the user one keyword; a code that is accepted changes the estimates. The
rules still have to pass rare end categories, floors, ceilings, counts and rounded heavy tails.
"""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

KNOWN_CODES = np.array(
    [-9, -8, -7]
    + [
        sign * code
        for nines in (10**digits - 1 for digits in range(2, 10))
        for code in (nines, nines - 1, nines - 2, nines // 9 * 8, nines // 9 * 7, nines + 0.9, nines + 0.99)
        for sign in (1, -1)
    ]
)
_NONRESPONSE_LABEL = re.compile(
    r"\b(do ?n.?t know|do not know|dk|refus\w+|declined?|no (answer|response|opinion|data)|non.?response"
    r"|(not |in)applicable|does ?n.?t apply|does not apply|not (asked|answered|sure|stated)|unanswered|unsure"
    r"|n/?a|nan|missing|unknown|skip(ped)?|(prefer|rather) not|can(.?t|not) (say|choose|tell)"
    r"|weiss nicht|keine angabe|weet (ik )?niet|ne sai[st] pas|no sabe)\b"
)

_MIN_OTHER_COUNT = 5  # observations needed to judge a value against the rest of its column
_MAX_CODES_PER_END = 5
_MAX_RATING = 10
_USUAL_RATING_CEILINGS = (3, 4, 5, 6, 7, _MAX_RATING)
_USUAL_RATING_ENDS = (*range(-5, 3), *_USUAL_RATING_CEILINGS)
_SLIDER_MAXIMUM = 100
_SLIDER_ANCHORS = (50, _SLIDER_MAXIMUM)
# Gaps between a value and the rest of its column, as multiples of the range of that rest.
_KNOWN_CODE_GAP = 0.75
_MIN_RELATIVE_GAP = 0.25
_ZERO_CODE_GAP = 2
_CERTAIN_GAP = 3
_MAX_TAIL_GAP = 10
_SPACING_RATIO = 3  # of such a gap to the widest one within the rest
# Evidence is minus the log probability of the observed gap if the value is valid.
_MIN_EVIDENCE = 7
_MIN_EVIDENCE_FOR_8_OR_9 = 6
_MIN_EVIDENCE_FOR_RATING_END = 15
_MIN_EVIDENCE_FOR_INTEGER = 4.5  # among values that are not integers
_MIN_ABRUPT_COUNT = 10  # in each of the two outermost categories
_MIN_NON_NEGATIVE_COUNT = 20  # observations needed to infer that a scale has no negative values
_SPIKE_RATIO = 4  # of a known code's count to the largest count among the nearest other values


class Frequencies(NamedTuple):
    """Distinct values in sorted order, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray

    @property
    def spacings(self) -> np.ndarray:
        return np.abs(np.diff(self.values))

    def select(self, index: np.ndarray | slice) -> Frequencies:
        return Frequencies(self.values[index], self.counts[index])

    def get_count(self, value: float) -> int:
        return int(self.counts[self.values == value].sum())


def find_missing_codes(numbers: np.ndarray) -> list[float]:
    """The values of a column, in ascending order, that are probably codes for a missing value."""
    column = Frequencies(*np.unique(numbers[~np.isnan(numbers)], return_counts=True))
    codes: list[float] = []
    for find_codes in (_find_known_codes, _find_isolated_codes, _find_negative_codes):
        while new_codes := find_codes(column):
            codes += new_codes
            column = column.select(~np.isin(column.values, new_codes))
    return sorted(codes)


def find_nonresponse_labels(categories: Sequence) -> list:
    """Categories such as "Don't know" at either end of an ordered scale.

    In the interior of a scale, "Don't know" and "Not sure" are midpoints.
    """
    leading = itertools.takewhile(_is_nonresponse_label, categories)
    trailing = itertools.takewhile(_is_nonresponse_label, reversed(categories))
    return list(dict.fromkeys([*leading, *trailing]))


def _is_nonresponse_label(category: object) -> bool:
    return isinstance(category, str) and bool(_NONRESPONSE_LABEL.search(category.casefold()))


def is_known_code(values: np.ndarray) -> np.ndarray:
    """Compared in single precision, in which Stata and netCDF files hold a code such as -999.9."""
    with np.errstate(over="ignore"):
        is_single_precision = values.astype(np.float32) == values
    is_rounded_code = is_single_precision & np.isin(values, KNOWN_CODES.astype(np.float32))
    return np.isin(values, KNOWN_CODES) | is_rounded_code


def _find_known_codes(column: Frequencies) -> list[float]:
    """Known codes that are far outside the other values, or far more frequent than the nearest ones."""
    is_known = is_known_code(column.values)
    rest = column.select(~is_known)
    if rest.counts.sum() < _MIN_OTHER_COUNT:
        return []
    candidates = zip(*column.select(is_known), strict=True)
    return [float(value) for value, count in candidates if _is_used_as_code(value, count, rest)]


def _is_used_as_code(value: float, count: int, rest: Frequencies) -> bool:
    low, high = rest.values[[0, -1]]
    rest_range, gap = high - low, max(low - value, value - high)
    distances = np.abs(rest.values - value)
    is_distant = gap > _KNOWN_CODE_GAP * rest_range
    is_spike = count >= _SPIKE_RATIO * rest.counts[np.argsort(distances)[:10]].max()
    is_separated = count > 2 and gap > _MIN_RELATIVE_GAP * rest_range
    if 0 < value < _SLIDER_MAXIMUM and _is_slider(rest):
        is_very_distant = gap > _CERTAIN_GAP * rest_range and not _is_zero_inflated(rest)
        is_lone_spike = is_spike and distances.min() > 3 and high < _SLIDER_MAXIMUM
        return is_separated or is_very_distant or is_lone_spike
    if abs(value) < 99 and _is_integer(rest) and low < 0:
        # A single -9 or 77 may be the tail of rounded values, and a frequent -9 their floor.
        is_tail = count == 1 and gap < _CERTAIN_GAP * rest_range
        return (is_distant and not is_tail) or (is_spike and distances.min() > 3)
    return is_distant or is_spike or is_separated


def _find_isolated_codes(column: Frequencies) -> list[float]:
    """Repeated values at the ends of a column that a gap separates from the rest.

    Both ends are tried together, largest groups first, because one code would otherwise mask another.
    """
    size = len(column.values)
    end_sizes = itertools.product(range(_MAX_CODES_PER_END + 1), repeat=2)
    for low_size, high_size in sorted(end_sizes, key=sum, reverse=True):
        if size - low_size - high_size < 2:
            continue
        rest = column.select(slice(low_size, size - high_size))
        ends = [column.select(slice(low_size)), column.select(slice(size - high_size, size))]
        if all(_is_isolated(end, rest) for end in ends if len(end.values)):
            return [float(value) for end in ends for value in end.values[end.counts > 1]]
    return []


def _is_isolated(end: Frequencies, rest: Frequencies) -> bool:
    """Whether the values of `end`, which all lie on one side of `rest`, are too distant to be valid."""
    count, rest_count = end.counts.sum(), rest.counts.sum()
    if count < 2 * len(end.values) or rest_count < _MIN_OTHER_COUNT:
        return False
    gap = max(rest.values[0] - end.values[-1], end.values[0] - rest.values[-1])
    is_compact = gap >= min(np.ptp(end.values), _MAX_TAIL_GAP * np.ptp(rest.values))
    if len(end.values) > 1 and (count > rest_count or not is_compact):
        return False
    if _is_floor_or_ceiling(end, rest, gap):
        return False
    if _is_slider(rest) and _is_integer(rest) and np.ptp(rest.values) >= 90:
        is_past_ceiling = len(end.values) == 1 and count > 2 and end.values[0] > _SLIDER_MAXIMUM
        return is_past_ceiling or gap > _SLIDER_MAXIMUM
    if end.values[0] < rest.values[0]:
        rest = rest.select(slice(None, None, -1))
    is_rating = _is_integer(rest) and rest.spacings.min() == 1 and np.ptp(rest.values) <= _MAX_RATING
    if is_rating and _is_integer(end):
        return _is_beyond_rating_scale(end, rest, gap)
    return _is_beyond_tail(end, rest, gap)


def _is_floor_or_ceiling(end: Frequencies, rest: Frequencies, gap: float) -> bool:
    """Whether `end` holds a floor of 0, the ceiling of a proportion, or an anchor of a 0-100 slider."""
    low, high = rest.values[[0, -1]]
    if end.values[0] == 0 and low > 0:
        return low <= _MAX_RATING or high == _SLIDER_MAXIMUM or gap < _ZERO_CODE_GAP * (high - low)
    if end.values[-1] == 1 and low >= 0:
        return True
    return end.values[-1] in _SLIDER_ANCHORS and (_is_slider(rest) or _is_zero_inflated(rest))


def _is_beyond_rating_scale(end: Frequencies, rest: Frequencies, gap: float) -> bool:
    """Whether the empty categories before `end` are unlikely in one scale. `rest` is sorted toward `end`."""
    if gap < 2:
        return False
    inner_count, edge_count = rest.counts[-2:]
    # The count that the first empty category would have if the counts kept falling at the same rate.
    expected_count = min(inner_count, edge_count) * min(1, edge_count / inner_count)
    # No geometric tail gives a category `gap` steps out a larger share than this.
    tail_share = (1 - 1 / gap) ** (gap - 1) / gap
    tie_count = end.counts.sum() - len(end.values)
    evidence = expected_count - tie_count * np.log(tail_share)
    is_contiguous = rest.spacings.max() == 1
    if np.isin(end.values[[0, -1]], _USUAL_RATING_ENDS).all():
        # Ties at a scale's end are usual, so the rest must also stop abruptly.
        is_abrupt = is_contiguous and min(inner_count, edge_count) >= _MIN_ABRUPT_COUNT
        return len(end.values) == 1 and is_abrupt and evidence >= _MIN_EVIDENCE_FOR_RATING_END
    if not is_contiguous and gap < _SPACING_RATIO * rest.spacings.max():
        return False
    if np.isin(end.values, (8, 9)).all():
        return evidence >= _MIN_EVIDENCE_FOR_8_OR_9
    return evidence >= _MIN_EVIDENCE or gap > 3 * max(np.ptp(rest.values), 4)


def _is_beyond_tail(end: Frequencies, rest: Frequencies, gap: float) -> bool:
    """Whether a heavy tail is unlikely to leave the gap before `end`. `rest` is sorted toward `end`."""
    rest_range, spacings = np.ptp(rest.values), rest.spacings
    fits_rating_scale = rest_range + gap <= (_MAX_RATING + 0.5) * spacings.min()
    is_rating_ceiling = rest.values[0] in (0, 1) and end.values[-1] in _USUAL_RATING_CEILINGS
    if fits_rating_scale or is_rating_ceiling or len(rest.values) == 2:
        return False
    relative_gap = gap / rest_range
    # A code is an integer unless the column was rescaled, whereas a floor or a ceiling can be any number.
    if relative_gap < (_MIN_RELATIVE_GAP if _is_integer(end) else 1) or gap < _SPACING_RATIO * spacings.max():
        return False
    if relative_gap >= _MAX_TAIL_GAP:
        return True
    count = end.counts.sum()
    if rest_range / spacings.min() > 2 * len(spacings):
        # Ties among scattered values come from clusters of rows, and a cluster is one observation.
        count = max(1, count / rest.counts[-3:].max())
    # In a Pareto tail of index 2, each extreme value clears the gap with probability (1 + gap / range)^-2.
    evidence = 2 * count * np.log1p(relative_gap)
    if _is_integer(end) and not _is_integer(rest):
        return evidence >= _MIN_EVIDENCE_FOR_INTEGER
    return evidence >= _MIN_EVIDENCE


def _find_negative_codes(column: Frequencies) -> list[float]:
    """Negative integers in a column whose other values are on a non-negative scale."""
    negative, rest = column.select(column.values < 0), column.select(column.values >= 0)
    if not 0 < len(negative.values) <= 3 or not _is_integer(negative):
        return []
    if len(rest.values) < 3 or rest.counts.sum() < _MIN_NON_NEGATIVE_COUNT:
        return []
    if negative.counts.min() == 1:
        is_bounded = rest.values[-1] <= _SLIDER_MAXIMUM or not _is_integer(rest)
        if not (negative.values.tolist() in ([-1], [-9]) and is_bounded):
            return []
    return negative.values.tolist() if _is_non_negative_scale(rest, negative) else []


def _is_non_negative_scale(rest: Frequencies, negative: Frequencies) -> bool:
    """Whether `negative` is neither the lower half of a bipolar scale nor the lower tail of `rest`."""
    if not _is_integer(rest):
        return len(rest.values) > 2 * _MAX_RATING  # on a coarse grid, integers tie as other values do
    maximum = rest.values[-1]
    if maximum < 4 or maximum == -negative.values[0] or rest.spacings.min() > 1:
        return False
    zero_count = rest.get_count(0)
    if negative.values[-1] < -1 or not zero_count:
        is_rare_tail = negative.counts.max() < 3 and rest.counts[0] < 3 and maximum <= 2 * _MAX_RATING
        return not is_rare_tail
    # Beside 0, a -1 is a code where 0 is a floor, or where the rest spans a usual scale.
    if len(negative.values) > 1:
        return maximum == _SLIDER_MAXIMUM
    is_usual_scale = maximum == _SLIDER_MAXIMUM or (maximum == _MAX_RATING and negative.counts[0] > 2)
    is_flat = zero_count >= rest.counts.max() / 2 and rest.counts[-1] >= rest.counts.max() / 4
    is_spike = negative.counts[0] >= zero_count + 3
    return _is_zero_inflated(rest) or is_usual_scale or is_flat or is_spike


def _is_integer(column: Frequencies) -> bool:
    return bool((column.values % 1 == 0).all())


def _is_zero_inflated(column: Frequencies) -> bool:
    return bool(column.values[0] == 0 and column.counts.argmax() == 0)


def _is_slider(column: Frequencies) -> bool:
    return bool(column.values[0] >= 0 and _MAX_RATING < column.values[-1] <= _SLIDER_MAXIMUM)
