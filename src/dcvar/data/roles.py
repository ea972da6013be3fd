"""Infer the roles of unnamed columns: which holds the time, and which show that the rows are not consecutive."""

import re
from collections.abc import Collection, Hashable, Iterator
from functools import lru_cache

import numpy as np
import pandas as pd

from dcvar.data.table import DEFAULT_INDEX_NAMES, get_column, is_dated, is_text, list_index_names
from dcvar.data.timestamps import infer_packed_date_format, infer_unix_unit, parse_times
from dcvar.errors import DataError, emit_warning

FORMER_INDEX = ("Unnamed: 0", *DEFAULT_INDEX_NAMES)  # what read_csv and reset_index call a column that was the index
NAME_ENDINGS = {
    "id": "id|pid|ppn|subj|subject|participant|person|patient|user|respondent|ticker|symbol",
    "beep": "beep|prompt|ping",
    "day": "day",
    "date": "date|datum|datetime|time ?stamp",
    "count": "^t|^time|timepoint|week|month|quarter|year|period|wave|session|occasion|trial|obs",
}
# Names such as "obs_n_day" and "beep_of_day" end in "day", but count within it.
WITHIN_DAY_NAME = re.compile(r"\b(?:beep|prompt|ping|obs|observation|notification|signal|survey)\b.* day$")
TIMESTAMP_NAME = re.compile(
    r"time|stamp|date|unix|epoch|\b(?:t|ts|at|sent|created|scheduled|started|submitted|completed)\b"
)
MIN_STEP_COUNT = 4  # fewer steps may share a direction by chance
MIN_SORTED_SHARE = 0.9
SERIAL_DATE_RANGE = (20_000, 80_000)  # the years 1954 to 2119, as spreadsheets count days
ROLE_DESCRIPTIONS = {
    "id": "an id",
    "beep": "a beep",
    "day": "a day",
    "date": "a date",
    "count": "a time",
    "unix": "Unix timestamps",
    "serial": "a spreadsheet's dates",
    "time_of_day": "times of day",
}
REMEDIES = {
    "id": "fit one person at a time (select their rows, or use fit_many), or all with dcvar_multilevel",
    "beep": "pass day_var= and beep_var={name!r} for a diary",
    "day": "pass time_var={name!r}, or day_var={name!r} and beep_var= for a diary",
    "date": "pass time_var={name!r}, or day_var={name!r} and beep_var= for a diary",
    "count": "pass time_var={name!r}",
    "unix": "pass time_var={name!r}, or day_var={name!r} and beep_var= for a diary",
    "serial": 'convert it with pd.to_datetime(column, unit="D", origin="1899-12-30").dt.round("s")',
    "time_of_day": "join it to its dates, or number the days and beeps and pass day_var= and beep_var=",
}
MONTHS = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
WRITTEN_DATE = re.compile(
    rf"\d{{4}}-(?:0\d|1[012])$|\d{{4}}-?[QW]\d|(?:\w+,? )?(?:\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}(?!\d)"
    rf"|(?:\d\d?\W*)?{MONTHS}\W*\d\d?\W*\d+)",
    re.IGNORECASE,
)


def find_time_column(table: pd.DataFrame, reserved: Collection[Hashable]) -> tuple[Hashable, ...]:
    """Return the name of a `time` column, else of a dated index, else of the one column of dates; or nothing."""
    levels = list_index_names(table)
    candidates = [name for name in [*table.columns, *levels] if name not in reserved]
    matches = [name for name in candidates if str(name).strip().casefold() == "time"]
    matches = matches or [name for name in levels if _is_time_index(get_column(table, name))]
    matches = matches or [
        name for name in _drop_repeated_names(table, candidates) if _has_dates(get_column(table, name))
    ]
    matches = matches or [
        name for name in _drop_repeated_names(table, candidates) if _has_unix_times(get_column(table, name))
    ]
    if len(matches) > 1:
        raise DataError(
            f"{' and '.join(map(repr, matches))} could each be the time; choose one with time_var=, "
            "or pass day_var= and beep_var= for a diary."
        )
    return tuple(matches)


def parse_other_dates(table: pd.DataFrame, reserved: Collection[Hashable]) -> Iterator[pd.Series]:
    """Yield the parsed columns and index levels of dates, except `reserved` and those in an ambiguous format."""
    for name in _drop_repeated_names(table, [*table.columns, *list_index_names(table)]):
        if name in reserved:
            continue
        column = get_column(table, name)
        if _has_dates(column) or _has_unix_times(column):
            try:
                dates = parse_times(column, parse_unix=True)
            except DataError:
                continue
            if is_dated(dates):
                yield dates


def validate_consecutive_rows(table: pd.DataFrame, reserved: Collection[Hashable]) -> None:
    """Rows with no times are consecutive only if no other column or index level contradicts that."""
    roles = _infer_roles(table, reserved)
    id_names = [
        name for name in _drop_repeated_names(table, list(table.columns)) if infer_role_from_name(str(name)) == "id"
    ]
    problems = []
    if diary_columns := _find_diary_columns(table, roles):
        diary_columns += _find_period_column(table, roles, [*id_names, *diary_columns])
        keywords = zip(("day_var", "beep_var", "period_var"), diary_columns, strict=False)
        arguments = ", ".join(f"{keyword}={name!r}" for keyword, name in keywords)
        problems.append(f"The columns look like a diary's: pass {arguments}")
    for name, role in roles.items():
        if name not in diary_columns:
            problems.append(
                f"{name!r} looks like {ROLE_DESCRIPTIONS[role]}: {_format_remedy(table, name, role, id_names)}"
            )
    counter_names = list_index_names(table) if table.index.nlevels == 1 else []
    for name in counter_names + [name for name in FORMER_INDEX if name in table.columns]:
        steps = _get_integer_steps(get_column(table, name))
        if len(steps) and steps.min() >= 1 and steps.max() > 1:
            problems.append(
                f"The row numbers in {name!r} have holes, as dropna leaves: keep the missing rows, "
                f"or pass time_var={name!r}"
            )
    if problems:
        raise DataError(
            f"the table names no time, and its rows may not be consecutive. {'. '.join(problems)}. "
            'If each row does follow the last, pass gaps="join".'
        )


def validate_row_order(table: pd.DataFrame, reserved: Collection[Hashable]) -> None:
    """Raise an error rather than join rows in the table's order if a numeric column of times runs the other way."""
    for name, role in _infer_roles(table, reserved).items():
        steps = _get_nonzero_steps(get_column(table, name))
        if role != "id" and len(steps) >= MIN_STEP_COUNT and (steps < 0).mean() >= MIN_SORTED_SHARE:
            raise DataError(
                f"{name!r} looks like {ROLE_DESCRIPTIONS[role]} and runs backwards, so the rows seem to be "
                f"newest first. Sort the table by {name!r}, or drop that column if it is not the time."
            )


def warn_about_structure(table: pd.DataFrame, reserved: Collection[Hashable], roles: Collection[str]) -> None:
    """Distinct times can still come from several people, or run through a diary's nights."""
    for name, role in _infer_roles_from_names(table, reserved, roles).items():
        if 2 * get_column(table, name).nunique() <= len(table):
            emit_warning(
                f"the rows are read as one unbroken series, but {name!r} varies. If it marks "
                f"{'people' if role == 'id' else 'beeps'}, {REMEDIES[role].format(name=name)}."
            )


def _infer_roles(table: pd.DataFrame, reserved: Collection[Hashable]) -> dict[Hashable, str]:
    """Return the role that its values, or else its name, suggest for each column that is not `reserved`."""
    roles = _infer_roles_from_names(table, reserved)
    for name in _drop_repeated_names(table, [*table.columns, *list_index_names(table)]):
        if name in reserved:
            continue
        column = get_column(table, name)
        numbers = _get_positive_numbers(column)
        if _is_nearly_sorted(numbers) and infer_unix_unit(numbers):
            roles[name] = "unix"
        elif _is_nearly_sorted(numbers) and infer_packed_date_format(numbers):
            roles[name] = "date"
        elif _has_serial_dates(numbers):
            roles[name] = "serial"
        elif _has_times_of_day(column):
            roles[name] = "time_of_day"
    return roles


def _format_remedy(table: pd.DataFrame, name: Hashable, role: str, id_names: list[Hashable]) -> str:
    """Return the remedy for a column's role. `time_var` cannot work for values that repeat."""
    if role in ("id", "beep", "serial", "time_of_day") or _is_unique_key(table, [*id_names, name]):
        return REMEDIES[role].format(name=name)
    if role == "count":
        return "its values repeat, so pass time_var= with a column that identifies each row"
    return f"its values repeat, so pass day_var={name!r} and, as beep_var=, a column that numbers the beeps of each day"


def _find_diary_columns(table: pd.DataFrame, roles: dict[Hashable, str]) -> tuple[Hashable, ...]:
    """Return the names of a day column and of a beep column that counts within its days, or nothing."""
    days = [name for name, role in roles.items() if role in ("day", "date", "unix")]
    beeps = [name for name, role in roles.items() if role == "beep"]
    beeps += [name for name, role in roles.items() if role in ("day", "count")]
    for beep in beeps:
        beep_column = get_column(table, beep)
        beep_steps = _get_integer_steps(beep_column)
        if not beep_steps.size or beep_column.dropna().is_unique:
            continue
        for day in days:
            day_values = get_column(table, day).to_numpy()
            is_same_day = day_values[1:] == day_values[:-1]
            counts_within_days = is_same_day.mean() > 0.25 and (beep_steps != 0).mean() > 0.9
            if day != beep and (roles[beep] == "beep" or counts_within_days):
                return day, beep
    return ()


def _find_period_column(
    table: pd.DataFrame, roles: dict[Hashable, str], key_names: list[Hashable]
) -> tuple[Hashable, ...]:
    """Return the name of a column that separates the rows whose `key_names` repeat, or nothing."""
    if _is_unique_key(table, key_names):
        return ()
    for name, role in roles.items():
        if role == "count" and name not in key_names and _is_unique_key(table, [*key_names, name]):
            return (name,)
    return ()


def _is_unique_key(table: pd.DataFrame, names: list[Hashable]) -> bool:
    """Whether no two rows have the same values in all of the columns `names`."""
    keys = pd.DataFrame({index: get_column(table, name).array for index, name in enumerate(names)})
    return not keys.dropna().duplicated().any()


def _tokenize_name(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().casefold()


@lru_cache(maxsize=1024)
def infer_role_from_name(name: str) -> str | None:
    """Return the role that a name such as "dayno", "SubjectID" or "beep_number" suggests."""
    tokens = _tokenize_name(name)
    if WITHIN_DAY_NAME.search(tokens):
        return "beep"
    for role, endings in reversed(NAME_ENDINGS.items()):
        if re.search(rf"\b(?:{endings}) ?(?:no|nr|num|number|id|index|var|code| n)?$", tokens):
            return role
    return None


def _infer_roles_from_names(
    table: pd.DataFrame, reserved: Collection[Hashable], candidate_roles: Collection[str] = NAME_ENDINGS.keys()
) -> dict[Hashable, str]:
    roles = {}
    for name in _drop_repeated_names(table, [*table.columns, *list_index_names(table)]):
        role = infer_role_from_name(str(name))
        if role and role in candidate_roles and name not in reserved:
            column = get_column(table, name)
            steps = _get_integer_steps(column)
            counts_rows = role == "count" and len(steps) and (steps == 1).all()
            if not counts_rows and column.nunique() > 1:
                roles[name] = role
    return roles


def _drop_repeated_names(table: pd.DataFrame, names: list[Hashable]) -> list[Hashable]:
    repeated = () if table.columns.is_unique else table.columns[table.columns.duplicated()]
    return [name for name in names if name not in repeated]


def _get_integer_steps(column: pd.Series) -> np.ndarray:
    if column.dtype.kind not in "iuf":
        return np.empty(0)
    numbers = column.to_numpy(float, na_value=np.nan)
    numbers = numbers[np.isfinite(numbers)]
    return np.diff(numbers) if (numbers % 1 == 0).all() else np.empty(0)


def _is_time_index(level: pd.Series) -> bool:
    """As columns, durations and rising fractions could be anything; as the index, they are times."""
    is_increasing = level.dtype.kind == "f" and level.is_monotonic_increasing and level.is_unique
    return is_increasing or level.dtype.kind == "m" or _has_dates(level)


def _is_named_like_a_time(column: pd.Series) -> bool:
    return TIMESTAMP_NAME.search(_tokenize_name(str(column.name))) is not None


def _has_unix_times(column: pd.Series) -> bool:
    """Whether a column varies, has the range of Unix timestamps, and is named like a time."""
    return _is_named_like_a_time(column) and infer_unix_unit(column) is not None and column.nunique() > 1


def _has_serial_dates(column: pd.Series) -> bool:
    """Whether a nearly sorted column is named like a time and has the range of a spreadsheet's dates."""
    is_candidate = _is_named_like_a_time(column) and _is_nearly_sorted(column)
    return is_candidate and bool(column.dropna().between(*SERIAL_DATE_RANGE).all())


def _has_times_of_day(column: pd.Series) -> bool:
    """Whether a column holds text such as "08:58" that mostly rises, unlike durations, and starts again."""
    if not is_text(column):
        return False
    fields = column.dropna().iloc[:1000].astype(str).str.extract(r"^\s*(\d\d?):(\d\d)").astype(float)
    if fields.isna().any(axis=None):
        return False
    steps = _get_nonzero_steps(60 * fields[0] + fields[1])
    return len(steps) >= MIN_STEP_COUNT and bool(0.65 < (steps > 0).mean() < 1)


def _is_nearly_sorted(column: pd.Series) -> bool:
    """Whether numbers nearly always rise or nearly always fall, as times do and a trading volume does not."""
    steps = _get_nonzero_steps(column)
    if len(steps) < MIN_STEP_COUNT:
        return False
    return bool(max((steps > 0).mean(), (steps < 0).mean()) >= MIN_SORTED_SHARE)


def _get_positive_numbers(column: pd.Series) -> pd.Series:
    """Return a column's numbers, also from text, without the 0 or negative code of a missing timestamp."""
    numbers = pd.to_numeric(column.astype(str), errors="coerce") if is_text(column) else column
    if numbers.dtype.kind not in "iuf":
        return pd.Series(name=column.name, dtype=float)
    numbers = numbers.dropna().astype(float)
    return numbers[numbers > 0]


def _get_nonzero_steps(column: pd.Series) -> np.ndarray:
    if column.dtype.kind not in "iuf":
        return np.empty(0)
    steps = np.diff(column.dropna().to_numpy(float))
    return steps[steps != 0]


def _has_dates(column: pd.Series) -> bool:
    """Whether a column varies and holds dates, typed as such or written in any common way."""
    if column.dtype.kind in "biufcm":
        return False
    if is_dated(column):
        return column.min() != column.max()
    cells = [str(cell).strip() for cell in column.dropna().iloc[:20]]
    date_count = sum(WRITTEN_DATE.match(cell) is not None for cell in cells)
    return 2 * date_count > len(cells) and column.nunique() > 1
