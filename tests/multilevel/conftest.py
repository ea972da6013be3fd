import functools

import pytest
from support.diaries import DIARY_KEYWORDS, simulate_diary

import dcvar as dv


@functools.cache
def fit_diary(**options):
    table = simulate_diary(8)
    table[["y1", "y2"]] = table[["y1", "y2"]] * [10, 0.2] + [50, -3]
    return dv.dcvar_multilevel(table, **DIARY_KEYWORDS, seed=1, show_progress=False, **options)


@pytest.fixture(scope="session")
def make_diary():
    return simulate_diary


@pytest.fixture(scope="session")
def keywords():
    return DIARY_KEYWORDS


@pytest.fixture(scope="session")
def fitted():
    return fit_diary
