"""Find a CmdStan, or install one into the user's cache, and query its build commands."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from dcvar.errors import StanError

MINIMUM_VERSION = (2, 37)
INSTALLED_VERSION = "2.39"

# An activated conda environment's flags override Stan's -O3, and an enclosing make passes on its own.
_INHERITED_FLAGS = {"CXXFLAGS", "CPPFLAGS", "LDFLAGS", "MAKEFLAGS", "MFLAGS", "MAKELEVEL"}
_PRINT_COMMANDS_RULE = """
dcvar-commands:
\t$(info $(COMPILE.cpp) $(CXXFLAGS_PROGRAM))
\t$(info $(LINK.cpp))
\t$(info $(CMDSTAN_MAIN_O) $(LDLIBS) $(SUNDIALS_TARGETS) $(MPI_TARGETS) $(TBB_TARGETS))
"""


@dataclass(frozen=True)
class BuildCommands:
    """CmdStan's own command lines, to be run in its directory."""

    compile: list[str]
    link: list[str]
    libraries: list[str]


@dataclass(frozen=True)
class CmdStan:
    """An installation of CmdStan."""

    home: Path
    version: str
    prefix: Path | None = None  # the conda environment around it, if dcvar installed it

    @property
    def stanc(self) -> Path:
        return self.home / "bin" / "stanc"

    def query_build_commands(self) -> BuildCommands:
        """Ask make for its commands: running them ourselves allows spaces, and leaves CmdStan untouched."""
        make = [os.environ.get("MAKE", "make")]
        if self.prefix:
            tools = self.prefix / "bin"
            compiler = min([*tools.glob("*-clang++"), *tools.glob("*-g++")]).name
            # Relative to `home`, since make would split the absolute paths at spaces.
            make = [str(tools / "make"), f"CXX=../{compiler}", "TBB_INC=../../include", "TBB_LIB=../../lib"]
            make += ["LDFLAGS_TBB_RPATH="]
        make += ["-s", "-f", "makefile", "-f", "-", "PRECOMPILED_HEADERS=false", "dcvar-commands"]
        failure = f"make cannot read the CmdStan in {self.home}"
        output = self.run_command(make, failure, stdin=_PRINT_COMMANDS_RULE)
        compile_command, link_command, libraries = map(shlex.split, output.splitlines()[-3:])
        if self.prefix:
            link_command += ["-Xlinker", "-rpath", "-Xlinker", str(self.prefix / "lib")]
        return BuildCommands(compile_command, link_command, libraries)

    def run_command(self, command: Sequence[str | Path], failure: str, stdin: str = "") -> str:
        """Run a build command in CmdStan's directory, and return its output."""
        repair = (
            f"delete {self.prefix}, and the next fit reinstalls it"
            if self.prefix
            else f"run `make build` in {self.home}, or set CMDSTAN to an empty value to use dcvar's own"
        )
        remedy = f"Compiling needs 3 GB of memory and free disk space. If the toolchain is damaged, {repair}."
        return run_tool(command, cwd=self.home, failure=failure, remedy=remedy, stdin=stdin)


def get_cache_directory() -> Path:
    """The directory that holds the toolchain and the compiled programs."""
    return Path(os.environ.get("DCVAR_CACHE") or user_cache_path("dcvar")).expanduser().absolute()


def find_cmdstan() -> CmdStan:
    """The CmdStan named by $CMDSTAN, else the newest in ~/.cmdstan, else ours, installed if need be."""
    if sys.platform == "win32":
        raise StanError(
            "dcvar cannot compile or sample on native Windows. Install WSL with `wsl --install`, "
            "then install dcvar inside it."
        )
    configured_home = os.environ.get("CMDSTAN")
    if configured_home is None:
        homes = Path.home().glob(".cmdstan/cmdstan-*")
    else:
        homes = (Path(path).expanduser().absolute() for path in [configured_home] if path)
    homes_by_version = {_read_version(home): home for home in homes if (home / "bin" / "stanc").exists()}
    if homes_by_version and (newest := max(homes_by_version)) >= MINIMUM_VERSION:
        return CmdStan(homes_by_version[newest], _format_version(newest))
    if configured_home and not homes_by_version:
        raise StanError(
            f"CMDSTAN is {configured_home!r}, which is not a built CmdStan. Run `make build` there, "
            "or unset CMDSTAN to let dcvar install its own."
        )
    prefix = get_cache_directory() / f"cmdstan-{INSTALLED_VERSION}"
    _install_cmdstan(prefix)
    home = prefix / "bin" / "cmdstan"
    return CmdStan(home, _format_version(_read_version(home)), prefix)


def run_tool(command: Sequence[str | Path], *, cwd: Path, failure: str, remedy: str, stdin: str = "") -> str:
    """Run a build tool and return its output, or raise with its message between `failure` and `remedy`."""
    env = {name: value for name, value in os.environ.items() if name not in _INHERITED_FLAGS}
    try:
        process = subprocess.run(
            command, cwd=cwd, env=env, input=stdin, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise StanError(f"{failure}: {error}\n{remedy}") from None
    if process.returncode:
        message = process.stderr.strip()[-3000:] or f"exit status {process.returncode}"
        raise StanError(f"{failure}:\n{message}\n{remedy}")
    return process.stdout


def log_status(message: str) -> None:
    """Print the reason for a long wait to standard error."""
    print(f"dcvar: {message}", file=sys.stderr, flush=True)


def _install_cmdstan(prefix: Path) -> None:
    marker = prefix / "installed"
    if marker.exists():
        return
    channel = os.environ.get("DCVAR_CONDA_CHANNEL") or "conda-forge"
    log_status(
        f"installing CmdStan {INSTALLED_VERSION} and a C++ compiler into {prefix} "
        "(once only: a 210 MB download from conda-forge, 1 GB on disk)"
    )
    script = Path(__file__).with_name("install.py")
    try:
        run_tool(
            [sys.executable, "-P", script, prefix, marker, channel, f"cmdstan={INSTALLED_VERSION}"],
            cwd=Path.cwd(),
            failure=f"CmdStan could not be installed into {prefix}",
            remedy="Check the network and the free disk space, then try again. DCVAR_CONDA_CHANNEL can name "
            "a mirror of conda-forge, DCVAR_CACHE another directory, and CMDSTAN a CmdStan that you have.",
        )
    except StanError:
        if not marker.exists():  # py-rattler can abort at exit, after its work is done
            raise


def _read_version(home: Path) -> tuple[int, ...]:
    match = re.search(rb"CMDSTAN_VERSION := (\d+)\.(\d+)\.(\d+)", (home / "makefile").read_bytes())
    return tuple(map(int, match.groups())) if match else ()


def _format_version(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
