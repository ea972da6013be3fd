"""`make demo` compiles its programs in parallel, from a list in the Makefile."""

import re
from pathlib import Path

import pytest

from dcvar.backend import sample as sampling
from examples import demo

MAKEFILE = Path(__file__).parents[2] / "Makefile"


class ProgramRequested(Exception):
    pass


def test_the_makefile_lists_exactly_the_programs_that_the_demo_uses(monkeypatch):
    def interrupt_build(program):
        raise ProgramRequested(program)

    monkeypatch.setattr(sampling, "build_program", interrupt_build)
    returns = demo.load_weekly_returns()
    requested_programs = set()
    for fitter in demo.FITTERS.values():
        with pytest.raises(ProgramRequested) as request:
            fitter(returns, list(returns))
        requested_programs.add(str(request.value))
    assert set(re.search(r"DEMO_PROGRAMS = (.*)", MAKEFILE.read_text())[1].split()) == requested_programs
