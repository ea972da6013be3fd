"""The Stan programs state their models, over includes that hold only functions and data declarations."""

import re
import subprocess

import pytest
from support.stanc import get_memory_layouts, translate_program

from dcvar.backend.programs import INCLUDE_DIRECTORY, get_program_path, list_program_names
from dcvar.backend.toolchain import find_cmdstan

INCLUDES = sorted(path.relative_to(INCLUDE_DIRECTORY).as_posix() for path in INCLUDE_DIRECTORY.rglob("*.stan"))
DATA_INCLUDES = [name for name in INCLUDES if name.startswith("data/")]
FUNCTION_INCLUDES = [name for name in INCLUDES if name not in DATA_INCLUDES]

# Row counts that do not grow with the data. Every other vector counts as long, so a renamed size fails the
# test and cannot escape it. An inlined function's return value has the size 0, and its variables a prefix.
SHORT_ROW_COUNT = re.compile(
    r"\d|K|inline_\w+_K_sym\w+|rows\(walk_sd_raw\)|(walk|mu|phi|margin|shape|spacing|gap|threshold)_count"
    r"|(margin_raw|raw|copula_shape|effect_sd|random_effect|population|population_raw)_count"
    r"|inline_compute_thresholds_(threshold|gap)_count_sym\w+|(reverting|leverage)_count"
)


def read_code(path):
    """The text of a Stan file without its comments."""
    return re.sub(r"//[^\n]*|/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)


def find_syntax_error(block, include, directory):
    """The message of stanc if it cannot parse `include` as the whole of a `block`, and otherwise None."""
    source = directory / "model.stan"
    source.write_text(f"{block} {{\n#include {include}\n}}\n")
    command = [find_cmdstan().stanc, f"--include-paths={INCLUDE_DIRECTORY},{directory}", source]
    message = subprocess.run(command, capture_output=True, text=True).stderr
    # A name that another include declares is a semantic error, which stanc reports only after parsing.
    return message if "Syntax error" in message else None


@pytest.mark.parametrize("include", FUNCTION_INCLUDES)
def test_a_function_include_holds_only_function_definitions(include, tmp_path):
    assert find_syntax_error("functions", include, tmp_path) is None


@pytest.mark.parametrize("include", DATA_INCLUDES)
def test_a_data_include_holds_only_declarations(include, tmp_path):
    assert find_syntax_error("data", include, tmp_path) is None


@pytest.mark.parametrize("block", ["functions", "data"])
def test_an_include_of_statements_is_detected(block, tmp_path):
    (tmp_path / "statements.stan").write_text("real x;\ntarget += x;\n")
    assert find_syntax_error(block, "statements.stan", tmp_path) is not None


@pytest.mark.parametrize("include", DATA_INCLUDES)
def test_every_data_declaration_has_a_comment(include):
    lines = (INCLUDE_DIRECTORY / include).read_text().splitlines()
    assert [line for line in lines if line.endswith(";") and "//" not in line] == []


@pytest.mark.parametrize("include", FUNCTION_INCLUDES)
def test_no_function_holds_a_distribution_statement(include):
    assert "~" not in read_code(INCLUDE_DIRECTORY / include)


@pytest.mark.parametrize("program", list_program_names())
def test_a_program_has_includes_only_in_its_functions_and_data_blocks(program):
    blocks = dict(re.findall(r"^([a-z ]+) \{\n(.*?)^\}", read_code(get_program_path(program)), re.M | re.S))
    assert {name for name, code in blocks.items() if "#include" in code} == {"functions", "data"}
    assert set(re.findall(r"#include (\S+)", blocks["functions"])) <= set(FUNCTION_INCLUDES)
    assert set(re.findall(r"#include (\S+)", blocks["data"])) <= set(DATA_INCLUDES)


def test_every_include_is_used():
    sources = [*map(get_program_path, list_program_names()), *INCLUDE_DIRECTORY.rglob("*.stan")]
    included = {name for path in sources for name in re.findall(r"#include (\S+)", read_code(path))}
    assert included == {path.relative_to(INCLUDE_DIRECTORY).as_posix() for path in INCLUDE_DIRECTORY.rglob("*.stan")}


@pytest.mark.parametrize("program", list_program_names())
def test_stanc_translates_the_program_without_a_warning(program):
    messages = translate_program(program).stderr.splitlines()
    assert [line for line in messages if not line.startswith("Optimization hazard")] == []


# A Kalman filter is a recursion on scalars, and gains nothing from that layout.
@pytest.mark.parametrize("program", [name for name in list_program_names() if name != "sem_normal"])
def test_vectors_as_long_as_the_data_keep_the_struct_of_arrays_layout(program):
    layouts = get_memory_layouts(program)
    long_layouts = [layout for layout in layouts if not SHORT_ROW_COUNT.fullmatch(layout.row_count)]
    assert long_layouts
    assert [layout for layout in long_layouts if not layout.is_struct_of_arrays] == []
