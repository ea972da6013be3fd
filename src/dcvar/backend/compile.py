"""Find the executable of a Stan program: in the wheel, or in a cache that processes and threads share."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dcvar.backend.programs import INCLUDE_DIRECTORY, get_program_path, read_included_code
from dcvar.backend.toolchain import CmdStan, find_cmdstan, get_cache_directory, log_status, run_tool
from dcvar.errors import DataError, StanError

# Exists only in a platform wheel; scripts/build_wheel.py fills it.
PREBUILT_DIRECTORY = Path(__file__).with_name("prebuilt")

_OPTIMIZATION_FLAGS = ("--O1",)
# Bundled programs index within bounds by construction; a user's file keeps the checks.
_NO_RANGE_CHECK_FLAGS = ("-DSTAN_NO_RANGE_CHECKS", "-DEIGEN_NO_DEBUG")


@dataclass(frozen=True)
class BuildConfig:
    """The inputs that determine an executable."""

    source: Path
    cmdstan: CmdStan
    stanc_flags: tuple[str, ...]
    cxx_flags: tuple[str, ...]

    def compute_executable_path(self) -> Path:
        """The path in the cache, keyed by the current text of the source and its includes."""
        key = _compute_cache_key(self.cmdstan, read_included_code(self.source), self.stanc_flags, self.cxx_flags)
        # cmdstanpy names the output files after the executable, and CmdStan splits file names at commas.
        name = self.source.stem.replace(",", "_")
        return get_cache_directory() / "programs" / f"{name}-{key}"


def build_program(program: str | Path, *, optimize: bool = True) -> Path:
    """Return the executable of a Stan program, compiling it unless the wheel or the cache has it.

    Parameters
    ----------
    program : str or Path
        The name of a bundled program, or the path of a Stan file.
    optimize : bool, default True
        If False, build with CmdStan's default options.

    Returns
    -------
    Path
        The executable.
    """
    if isinstance(program, str):
        source = get_program_path(program)
        if optimize and (prebuilt_path := compute_prebuilt_path(program)).exists():
            return prebuilt_path
    else:
        source = program.expanduser().absolute()
        if not source.is_file():
            raise DataError(f"there is no Stan file {source}; `dcvar_stan_path` gives one to copy and edit")
    config = BuildConfig(
        source,
        find_cmdstan(),
        stanc_flags=_OPTIMIZATION_FLAGS if optimize else (),
        cxx_flags=_NO_RANGE_CHECK_FLAGS if optimize and isinstance(program, str) else (),
    )
    while not (executable := config.compute_executable_path()).exists():
        _create_once(executable, partial(_compile_program, config, executable))
    return executable


def compute_prebuilt_path(name: str) -> Path:
    """The path at which a platform wheel holds a bundled program that was built from the current source."""
    source_hash = _compute_hash(read_included_code(get_program_path(name)), _OPTIMIZATION_FLAGS, _NO_RANGE_CHECK_FLAGS)
    return PREBUILT_DIRECTORY / f"{name}-{source_hash}"


def precompile_headers(*, range_checks: bool) -> None:
    """Precompile Stan's C++ headers, which cuts a third from later builds.

    Users' files have `range_checks`, and bundled programs do not. Each variant takes as long as one build
    and 1 GB of disk, so a first fit does not precompile.
    """
    cmdstan = find_cmdstan()
    cxx_flags = () if range_checks else _NO_RANGE_CHECK_FLAGS
    header = _compute_header_path(cmdstan, cxx_flags)
    if not header.exists():
        _create_once(header.parent, partial(_compile_header, cmdstan, cxx_flags))


def run_stanc(cmdstan: CmdStan, source: Path, flags: Sequence[str]) -> str:
    """Run stanc and return its output. An include is looked for beside `source`, then in the bundled library."""
    # stanc splits its include paths at commas; a relative path avoids those in shared parent directories.
    source_directory = source.parent.resolve()
    include_flag = f"--include-paths=.,{os.path.relpath(INCLUDE_DIRECTORY, source_directory)}"
    return run_tool(
        [cmdstan.stanc, *flags, include_flag, f"./{source.name}"],
        cwd=source_directory,
        failure=f"Stan cannot translate {source}",
        remedy="Correct this and fit again.",
    )


def _compute_hash(*inputs: object) -> str:
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:16]


def _compute_cache_key(cmdstan: CmdStan, *inputs: object) -> str:
    # An executable loads TBB from the toolchain that built it, so that directory is part of the key.
    return _compute_hash(*inputs, (cmdstan.version, str(cmdstan.home)))


def _compute_header_path(cmdstan: CmdStan, cxx_flags: tuple[str, ...]) -> Path:
    return get_cache_directory() / "headers" / _compute_cache_key(cmdstan, cxx_flags) / "stan.hpp"


def _create_once(target: Path, create: Callable[[Path], None]) -> None:
    """Under a lock, `create` writes a temporary path that is then renamed: `target` is never partial."""
    from filelock import FileLock

    scratch_directory = get_cache_directory() / "scratch" / target.name
    try:
        with FileLock(get_cache_directory() / "locks" / target.name):
            if target.exists():
                return
            for directory in (scratch_directory, target.parent):
                directory.mkdir(parents=True, exist_ok=True)
            try:
                # A unique directory each time: the compiler of a killed process may still be writing.
                output_path = Path(tempfile.mkdtemp(dir=scratch_directory), "output")
                create(output_path)
                if output_path.exists():
                    output_path.replace(target)
            finally:
                shutil.rmtree(scratch_directory, ignore_errors=True)
    except OSError as error:
        raise StanError(
            f"dcvar cannot write to its cache, {get_cache_directory()}: {error}\n"
            "Free some disk space, or set DCVAR_CACHE to a writable directory."
        ) from None


def _compile_program(config: BuildConfig, expected_executable: Path, output_path: Path) -> None:
    cmdstan = config.cmdstan
    file_name = config.source.name
    cpp_path = output_path.with_suffix(".cpp")
    object_path = output_path.with_suffix(".o")
    log_status(f"compiling {file_name} (once only, half a minute to seven minutes)")

    run_stanc(cmdstan, config.source, [*config.stanc_flags, f"--o={cpp_path}"])
    if config.compute_executable_path() != expected_executable:
        return  # The source was edited during translation, so `build_program` starts again.

    commands = cmdstan.query_build_commands()
    header = _compute_header_path(cmdstan, config.cxx_flags)
    header_flags = ["-include", str(header)] if header.exists() else []
    compile_command = [*commands.compile, *config.cxx_flags, *header_flags, "-pipe"]
    failure = f"{file_name} did not compile"
    cmdstan.run_command([*compile_command, cpp_path, "-o", object_path], failure)
    cmdstan.run_command([*commands.link, object_path, *commands.libraries, "-o", output_path], failure)


def _compile_header(cmdstan: CmdStan, cxx_flags: tuple[str, ...], output_directory: Path) -> None:
    log_status(f"precompiling Stan's headers {'without' if cxx_flags else 'with'} range checks")
    output_directory.mkdir()
    (output_directory / "stan.hpp").write_text("#include <stan/model/model_header.hpp>\n")
    command = [*cmdstan.query_build_commands().compile, *cxx_flags]
    command += ["-x", "c++-header", "stan/src/stan/model/model_header.hpp"]
    command += ["-o", str(output_directory / "stan.hpp.gch")]
    cmdstan.run_command(command, "Stan's headers did not compile")
