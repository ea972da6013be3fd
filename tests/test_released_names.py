"""Every name and path that the manual of commit 64975f4 shows still resolves.

released_names.txt lists the names of its API pages, and the dotted paths in its text and examples.
"""

import pkgutil
from annotationlib import Format, get_annotations
from operator import attrgetter
from pathlib import Path

import pytest
from saved.quantities import FORMAT_1_DIRECTORY

import dcvar as dv

RELEASED_NAMES = Path(__file__).with_name("released_names.txt").read_text().split()
FIT_ATTRIBUTES = ["model.program", "sampler", "notes", "stan_data", "series.values"]


def is_resolvable(dotted_name):
    """An attribute that only instances have counts if their class declares it with an annotation."""
    parent_name, _, name = dotted_name.rpartition(".")
    try:
        parent = pkgutil.resolve_name(parent_name)
    except ImportError, AttributeError:
        return False
    if not isinstance(parent, type):
        return hasattr(parent, name)
    return any(name in vars(cls) or name in get_annotations(cls, format=Format.STRING) for cls in parent.__mro__)


def test_every_released_name_resolves():
    assert [name for name in RELEASED_NAMES if not is_resolvable(name)] == []


@pytest.mark.parametrize("name", ["constant", "multilevel", "sem"])
def test_a_fit_has_the_attributes_that_the_released_manual_shows(name):
    fit = dv.load(FORMAT_1_DIRECTORY / f"{name}.nc")
    assert [path for path in FIT_ATTRIBUTES if attrgetter(path)(fit) is None] == []


def test_read_series_returns_a_series_with_an_account():
    from dcvar.data import read_series

    series = read_series(dv.simulate_dcvar(30, 0.5, seed=1).data, ["y1", "y2"])
    assert "29 of 30 rows" in str(series.account())
