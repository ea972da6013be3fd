"""Run stanc on a bundled program, and parse its reports."""

import json
import os
import re
import subprocess
from functools import cache
from typing import NamedTuple

from dcvar.backend.programs import INCLUDE_DIRECTORY, get_program_path
from dcvar.backend.toolchain import find_cmdstan

# stanc wraps a long declaration over several lines.
_LAYOUT = re.compile(r"^(?:vector|row_vector|matrix)\[([^:]*)\]\s+(\w+):\s+(SoA|AoS)$", re.MULTILINE)


class MemoryLayout(NamedTuple):
    name: str
    row_count: str  # the expression in the declaration
    is_struct_of_arrays: bool


def run_stanc(program, *options):
    command = [find_cmdstan().stanc, *options, f"--include-paths={INCLUDE_DIRECTORY}", f"--o={os.devnull}"]
    return subprocess.run([*command, get_program_path(program)], capture_output=True, text=True, check=True)


@cache
def translate_program(program):
    """Translate with the build's optimisation level. `stdout` has the layouts, and `stderr` any warnings."""
    return run_stanc(program, "--O1", "--debug-mem-patterns")


def get_memory_layouts(program):
    """The layout of each vector and matrix that depends on a parameter, after inlining."""
    return [
        MemoryLayout(name, sizes.split(",")[0], layout == "SoA")
        for sizes, name, layout in _LAYOUT.findall(translate_program(program).stdout)
    ]


@cache
def get_declared_names(program, block):
    """The variables of a `block`: "inputs", "parameters" or "transformed parameters"."""
    return tuple(json.loads(run_stanc(program, "--info").stdout)[block])
