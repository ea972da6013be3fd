"""The `units` and `type` arguments that the result functions share."""

from typing import Literal, get_args

from dcvar.errors import make_choice_error
from dcvar.model.parameters import Parameter

Units = Literal["standardized", "data"]


def is_in_data_units(units: str) -> bool:
    if units not in get_args(Units):
        raise make_choice_error("`units`", units, get_args(Units))
    return units == "data"


def is_response(type: str) -> bool:
    if type not in ("response", "link"):
        raise make_choice_error("`type`", type, ("response", "link"))
    return type == "response"


def convert_parameter(parameter: Parameter, units: str) -> Parameter:
    """Return a standardised `parameter` in the requested `units`."""
    return parameter.to_data_units() if is_in_data_units(units) else parameter
