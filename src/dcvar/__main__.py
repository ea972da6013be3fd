"""`python -m dcvar setup`: install the toolchain and compile ahead of time, for clusters and CI."""

import argparse
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dcvar.backend.compile import build_program, compute_prebuilt_path, precompile_headers
from dcvar.backend.programs import list_program_names
from dcvar.backend.toolchain import find_cmdstan, get_cache_directory
from dcvar.errors import DataError, StanError

DEFAULT_PROGRAMS = ["constant_normal", "dcvar_normal", "hmm_normal"]


def build_programs(names: Sequence[str], *, headers: bool, job_count: int) -> None:
    """Compile bundled programs and Stan files, `job_count` at a time, and print their paths."""
    programs = [Path(name) if name.endswith(".stan") else name for name in names]
    # This raises for a misspelt name, before anything is downloaded.
    is_prebuilt = [isinstance(program, str) and compute_prebuilt_path(program).exists() for program in programs]
    if headers or not all(is_prebuilt):
        cmdstan = find_cmdstan()
        print(f"CmdStan {cmdstan.version}: {cmdstan.home}\nCache: {get_cache_directory()}", flush=True)
    with ThreadPoolExecutor(job_count) as pool:
        if headers:
            futures = [pool.submit(precompile_headers, range_checks=enabled) for enabled in (False, True)]
            for future in futures:
                future.result()
        for name, executable in zip(names, pool.map(build_program, programs), strict=True):
            print(f"{name}: {executable}", flush=True)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(prog="python -m dcvar")
    summary = "install CmdStan if there is none, and compile programs ahead of time"
    epilog = f"bundled programs: {', '.join(list_program_names())}"
    command = parser.add_subparsers(required=True, dest="command").add_parser(
        "setup", help=summary, description=summary, epilog=epilog
    )
    command.add_argument(
        "programs", nargs="*", help=f"names, .stan files or 'all' (default: {' '.join(DEFAULT_PROGRAMS)})"
    )
    command.add_argument(
        "--headers", action="store_true", help="precompile Stan's headers: 2 GB, for builds a third shorter"
    )
    command.add_argument("-j", "--jobs", type=int, default=1, help="parallel builds, of up to 3 GB each")
    options = parser.parse_args(arguments)
    if options.jobs < 1:
        command.error("--jobs must be at least 1")
    names = list_program_names() if options.programs == ["all"] else options.programs or DEFAULT_PROGRAMS
    try:
        build_programs(names, headers=options.headers, job_count=options.jobs)
    except (DataError, StanError) as error:
        sys.exit(f"dcvar: {error}")


if __name__ == "__main__":
    main()
