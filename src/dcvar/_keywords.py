"""The decorator of public functions that share keywords."""

import functools
import inspect
from collections.abc import Callable, Mapping

from dcvar.errors import DataError, make_choice_error


def define_keywords[**Parameters, Result](
    sections: Mapping[str, str], explain_keyword: Callable[[str], str | None] = lambda keyword: None
) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Fill the docstring's `%(name)s` fields from `sections`, and raise a `DataError` for an unknown keyword.

    `explain_keyword` returns that error's message, or None for one that names the nearest valid keyword.
    """

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        parameter_names = list(inspect.signature(function).parameters)

        @functools.wraps(function)
        def call_function(*args: Parameters.args, **keywords: Parameters.kwargs) -> Result:
            for keyword in keywords:
                if keyword in parameter_names:
                    continue
                if message := explain_keyword(keyword):
                    raise DataError(message)
                raise make_choice_error("keyword", keyword, parameter_names)
            return function(*args, **keywords)

        call_function.__doc__ = (function.__doc__ or "") % sections
        return call_function

    return decorate
