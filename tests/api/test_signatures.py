"""What editors, type checkers and `help` see of the public API."""

import inspect
import os
import pydoc
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import dcvar as dv

FITTERS = [dv.dcvar_constant, dv.dcvar, dv.dcvar_hmm, dv.dcvar_covariate, dv.dcvar_multilevel, dv.dcvar_sem]
# These libraries' stubs take minutes to check, and no assertion depends on them.
MYPY_CONFIG = """
[mypy]
ignore_missing_imports = True
follow_imports = silent
[mypy-numpy.*,scipy.*,xarray.*,matplotlib.*,pandas.*,arviz_stats.*,arviz_base.*,cmdstanpy.*,rattler.*,h5py.*]
follow_imports = skip
follow_imports_for_stubs = True
"""
USER_SCRIPT = """import dcvar as dv
table = {"a": [1.0], "b": [2.0]}
dv.dcvar(table, chains=4)
dv.dcvar(table, chains="four")
dv.dcvar_hnm(table)
dv.dcvar(table, chians=4)
reveal_type(dv.dcvar(table))
reveal_type(dv.dcvar_multilevel(table).person(1).loo())
"""


@pytest.fixture(scope="module")
def mypy_messages(tmp_path_factory):
    """The message for each statement of the user's script that has one."""
    directory = tmp_path_factory.mktemp("mypy")
    (directory / "mypy.ini").write_text(MYPY_CONFIG)
    (directory / "script.py").write_text(USER_SCRIPT)
    environment = os.environ | {"MYPYPATH": str(Path(dv.__file__).parents[1])}
    command = [sys.executable, "-m", "mypy", "script.py"]
    output = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True).stdout
    messages = re.findall(r"^script\.py:(\d+): (.*)", output, re.MULTILINE)
    return {USER_SCRIPT.splitlines()[int(line) - 1]: message for line, message in reversed(messages)}


def test_mypy_accepts_a_valid_call_and_sees_the_type_of_a_fit(mypy_messages):
    assert "dv.dcvar(table, chains=4)" not in mypy_messages
    assert '"dcvar.fit.Fit"' in mypy_messages["reveal_type(dv.dcvar(table))"]
    assert '.Loo"' in mypy_messages["reveal_type(dv.dcvar_multilevel(table).person(1).loo())"]


@pytest.mark.parametrize(
    ("statement", "error_code"),
    [
        ('dv.dcvar(table, chains="four")', "[arg-type]"),
        ("dv.dcvar_hnm(table)", "[attr-defined]"),
        ("dv.dcvar(table, chians=4)", "[call-arg]"),
    ],
)
def test_mypy_rejects_a_wrong_type_name_or_keyword(statement, error_code, mypy_messages):
    assert mypy_messages[statement].endswith(error_code)


@pytest.mark.parametrize("fitter", FITTERS[1:])
def test_the_fitters_agree_on_their_shared_keywords(fitter):
    parameters = inspect.signature(dv.dcvar_constant).parameters.values()
    expected = [parameter for parameter in parameters if parameter.kind == parameter.KEYWORD_ONLY]
    if fitter is dv.dcvar_multilevel:  # "auto" tests a single series
        expected = [
            each.replace(default=False, annotation=bool) if each.name == "tv_sigma" else each for each in expected
        ]
    assert list(inspect.signature(fitter).parameters.values())[-len(expected) :] == expected


@pytest.mark.parametrize("fitter", FITTERS)
def test_help_shows_every_parameter_with_its_default(fitter):
    text = pydoc.render_doc(fitter, renderer=pydoc.plaintext)
    for parameter in inspect.signature(fitter).parameters.values():
        assert parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        default = "" if parameter.default is parameter.empty else re.escape(f" = {parameter.default!r}")
        assert re.search(rf"^ +{parameter.name}: .*{default},?$", text, re.MULTILINE)
        assert re.search(rf"^ +(\w+, )*{parameter.name}(, \w+)* : ", text, re.MULTILINE)


def test_importing_the_package_imports_no_numerical_library():
    script = "import sys, dcvar; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"numpy", "pandas", "scipy", "xarray", "matplotlib", "cmdstanpy"}.isdisjoint(modules)


def test_the_wheel_ships_the_stub_and_its_marker(tmp_path):
    root = Path(__file__).parents[2]
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, root]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {"dcvar/__init__.pyi", "dcvar/py.typed"} <= set(wheel.namelist())
