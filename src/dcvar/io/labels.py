"""Format 2 of the user's labels: single values as JSON, and columns of times or ids as one array and JSON."""

import datetime
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from dcvar.io.model_schema import Document

# The types that JSON lacks, with the call that parses their text. A subclass precedes its base class.
_TEXT_TYPES: dict[str, tuple[type, Callable[[str], Any]]] = {
    "timestamp": (pd.Timestamp, pd.Timestamp),
    "timedelta": (pd.Timedelta, pd.Timedelta),
    "datetime": (datetime.datetime, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.fromisoformat),
}


def encode_label(label: Any) -> Any:
    """Encode a column name, an id or a category. A tuple becomes a list, and an unknown type its text."""
    if isinstance(label, np.generic):
        label = label.item()
    if label is None or isinstance(label, str | int | float):
        return label
    if isinstance(label, tuple):
        return [encode_label(part) for part in label]
    if isinstance(label, pd.Period):
        return {"type": "period", "ordinal": label.ordinal, "frequency": label.freqstr}
    for name, (label_type, _) in _TEXT_TYPES.items():
        if isinstance(label, label_type):
            return {"type": name, "text": str(label)}
    return str(label)


def decode_label(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(decode_label, value))
    if not isinstance(value, dict):
        return value
    if value["type"] == "period":
        return pd.Period(ordinal=value["ordinal"], freq=value["frequency"])
    _, parse_text = _TEXT_TYPES[value["type"]]
    return parse_text(value["text"])


def encode_column(column: pd.Series) -> tuple[Document, np.ndarray]:
    """Return a column's description and its numbers. Times are integers, so every date is stored exactly."""
    dtype = column.dtype
    if isinstance(dtype, pd.PeriodDtype):
        return {"type": "period", "dtype": str(dtype)}, column.array.asi8
    if dtype.kind in "mM":
        times = column.to_numpy(f"{dtype.kind}8[{column.dt.unit}]")  # in UTC, if they have a time zone
        time_zone = _format_time_zone(dtype.tz) if isinstance(dtype, pd.DatetimeTZDtype) else None
        return {"type": "time", "dtype": times.dtype.name, "time_zone": time_zone}, times.view(np.int64)
    if dtype.kind == "O":
        categorical = pd.Categorical(column)
        document = {
            "type": "categorical",
            "dtype": str(dtype),
            "categories": encode_label(tuple(categorical.categories)),
            "ordered": categorical.ordered,
        }
        return document, categorical.codes
    numbers = column.to_numpy()
    return {"type": "number", "dtype": numbers.dtype.name}, numbers


def decode_column(document: Document, numbers: np.ndarray) -> pd.Series:
    dtype = document["dtype"]
    match document["type"]:
        case "period":
            return pd.Series(pd.arrays.PeriodArray(numbers, dtype=pd.PeriodDtype(dtype)))
        case "time":
            times, time_zone = pd.Series(numbers.view(dtype)), document["time_zone"]
            return times.dt.tz_localize("UTC").dt.tz_convert(time_zone) if time_zone else times
        case "categorical":
            categories = list(decode_label(document["categories"]))
            return pd.Series(pd.Categorical.from_codes(numbers, categories, document["ordered"])).astype(dtype)
        case "number":
            return pd.Series(numbers.astype(dtype))
    raise ValueError(f"unknown type of column {document['type']!r}")


def _format_time_zone(time_zone: datetime.tzinfo) -> str:
    """Return a name that pandas parses: "Europe/Amsterdam", "dateutil/..." or "UTC+01:00"."""
    if (offset := time_zone.utcoffset(None)) is not None:
        return str(datetime.timezone(offset))
    path = getattr(time_zone, "_filename", None)
    return f"dateutil/{path.rpartition('zoneinfo/')[2]}" if path else str(time_zone)
