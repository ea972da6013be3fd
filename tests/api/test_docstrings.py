"""Every public name, and every public method of a public class, has a valid numpydoc docstring."""

import inspect
import pkgutil

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import dcvar as dv

OPTIONAL_SECTIONS = {"ES01", "SA01", "EX01"}  # extended summary, See Also and Examples


def is_package_method(member):
    return inspect.isroutine(member) and (getattr(member, "__module__", None) or "").startswith("dcvar.")


def iter_public_paths(module):
    for name in module.__all__:
        member, path = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.ismodule(member):
            yield from iter_public_paths(member)
            continue
        yield path
        if inspect.isclass(member):
            for method, _ in inspect.getmembers(member, is_package_method):
                if not method.startswith("_") or method == "__call__":
                    yield f"{path}.{method}"


def lists_attributes(member):
    """A result class documents its attributes in place of a constructor, which only the package calls."""
    return inspect.isclass(member) and any(NumpyDocString(cls.__doc__ or "")["Attributes"] for cls in member.__mro__)


def list_errors(path):
    ignored_codes = OPTIONAL_SECTIONS
    if lists_attributes(pkgutil.resolve_name(path)):
        ignored_codes = ignored_codes | {"PR01"}  # undocumented parameters
    return [error for error in validate(path)["errors"] if error[0] not in ignored_codes]


@pytest.mark.parametrize("path", list(iter_public_paths(dv)))
def test_the_docstring_passes_numpydoc(path):
    assert list_errors(path) == []
