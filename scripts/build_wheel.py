"""Build a manylinux wheel that carries compiled programs, so that its users need no compiler.

The programs come from dcvar's cache, and are compiled only if it lacks them.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lief

import dcvar
from dcvar.backend.compile import PREBUILT_DIRECTORY, build_program, compute_prebuilt_path, precompile_headers
from dcvar.backend.programs import list_program_names
from dcvar.backend.toolchain import CmdStan, find_cmdstan

ROOT = Path(__file__).resolve().parents[1]
MAX_WHEEL_BYTES = 100_000_000  # PyPI's default limit
PLATFORM_TAG = f"manylinux_2_28_{platform.machine()}"
# The newest symbol versions of libstdc++ that this tag guarantees.
MAX_SYMBOL_VERSIONS = {"GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11)}
# The toolchain's GCC is newer than that of most distributions, so its libstdc++ is bundled too.
SHARED_LIBRARIES = ("libtbb.so.12", "libstdc++.so.6")

# The licence files of the bundled code, as glob patterns in the toolchain's prefix.
STAN_MATH = "bin/cmdstan/stan/lib/stan_math"
LICENSE_PATTERNS = {
    "cmdstan.txt": "bin/cmdstan/LICENSE",
    "stan.txt": "bin/cmdstan/stan/LICENSE.md",
    "stan-math.txt": f"{STAN_MATH}/LICENSE.md",
    "boost.txt": f"{STAN_MATH}/licenses/boost-license.txt",
    "sundials.txt": f"{STAN_MATH}/lib/sundials_*/LICENSE",
    "MPL-2.0.txt": f"{STAN_MATH}/lib/eigen_*/COPYING.MPL2",
    "Apache-2.0.txt": f"{STAN_MATH}/licenses/tbb-license.txt",
    "GPL-3.0.txt": f"{STAN_MATH}/lib/eigen_*/COPYING.GPL",
    "GCC-exception-3.1.txt": "share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION",
}


def run_command(*command: str | Path, **environment: str) -> None:
    # pip installs patchelf beside the interpreter, and that environment need not be activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    subprocess.run(command, check=True, env=os.environ | environment | {"PATH": path})


def exceeds_platform_tag(symbol_version: str) -> bool:
    namespace, _, number = symbol_version.partition("_")
    return tuple(map(int, number.split("."))) > MAX_SYMBOL_VERSIONS[namespace]


def remove_new_version_requirements(path: Path) -> None:
    """Drop the version from references to new symbols of libstdc++, which then bind to the bundled copy.

    auditwheel attributes every such version to the system's libstdc++, and would demand glibc 2.39.
    """
    binary = lief.ELF.parse(path)
    requirement = binary.find_version_requirement("libstdc++.so.6")
    if requirement is None:
        return
    new_versions = {entry.name for entry in requirement.get_auxiliary_symbols()}
    new_versions = set(filter(exceeds_platform_tag, new_versions))
    for version in binary.symbols_version:
        if version.has_auxiliary_version and version.symbol_version_auxiliary.name in new_versions:
            version.as_global()
    for name in new_versions:
        requirement.remove_aux_requirement(name)
    binary.write(path)


def copy_binary(source: Path, destination: Path, cmdstan: CmdStan) -> None:
    """Copy an ELF file without its symbol table, and make it load its libraries from its own directory."""
    (strip,) = cmdstan.prefix.glob("bin/*-strip")
    run_command(strip, "-o", destination, source)
    remove_new_version_requirements(destination)
    # Unlike RUNPATH, RPATH takes precedence over LD_LIBRARY_PATH, which may hold an older libstdc++.
    run_command("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN", destination)
    destination.chmod(0o755)


def copy_licenses(directory: Path, cmdstan: CmdStan) -> None:
    directory.mkdir()
    shutil.copyfile(Path(__file__).with_name("wheel_notice.txt"), directory / "NOTICE.txt")
    for name, pattern in LICENSE_PATTERNS.items():
        (source,) = cmdstan.prefix.glob(pattern)
        shutil.copyfile(source, directory / name)
    packages = sorted(path.stem for path in cmdstan.prefix.glob("conda-meta/*.json"))
    (directory / "toolchain.txt").write_text("\n".join(packages) + "\n")


def stage_programs(names: list[str], directory: Path, job_count: int) -> None:
    """Fill `directory` with the programs, the libraries that they load, and the licences."""
    file_names = [compute_prebuilt_path(name).name for name in names]
    cmdstan = find_cmdstan()
    directory.mkdir(parents=True)
    copy_licenses(directory / "licenses", cmdstan)
    for library in SHARED_LIBRARIES:
        copy_binary(cmdstan.prefix / "lib" / library, directory / library, cmdstan)
    with ThreadPoolExecutor(job_count) as pool:
        for file_name, executable in zip(file_names, pool.map(build_program, names), strict=True):
            copy_binary(executable, directory / file_name, cmdstan)
            # With LD_BIND_NOW, the loader fails on any symbol that it cannot resolve.
            command = [directory / file_name, "info"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env={"LD_BIND_NOW": "1"})


def build_wheel(names: list[str], output_directory: Path, job_count: int) -> Path:
    with tempfile.TemporaryDirectory(prefix="dcvar-wheel-") as temporary_directory:
        staging, raw, repaired = (Path(temporary_directory, name) for name in ("staging", "raw", "repaired"))
        prebuilt_subdirectory = PREBUILT_DIRECTORY.relative_to(Path(dcvar.__file__).parents[1])
        stage_programs(names, staging / prebuilt_subdirectory, job_count)

        build_command = [
            sys.executable,
            "-P",
            "-m",
            "build",
            "--wheel",
            "--no-isolation",
            "--outdir",
            raw,
            ROOT,
        ]
        run_command(*build_command, HATCH_BUILD_HOOK_ENABLE_CUSTOM="true", DCVAR_WHEEL_STAGING=str(staging))
        # auditwheel applies the tag only to a wheel that complies with it.
        repair_command = [sys.executable, "-m", "auditwheel", "repair", "--only-plat", "--plat", PLATFORM_TAG]
        run_command(*repair_command, "--wheel-dir", repaired, *raw.iterdir())

        (wheel,) = repaired.iterdir()
        if wheel.stat().st_size > MAX_WHEEL_BYTES:
            sys.exit(f"{wheel.name} has {wheel.stat().st_size:,} bytes, over the limit of {MAX_WHEEL_BYTES:,}")
        output_directory.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(wheel, output_directory))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", help="names of bundled programs (default: all)")
    parser.add_argument("--jobs", type=int, default=1, help="parallel builds")
    parser.add_argument("--output-directory", type=Path, default=ROOT / "dist")
    options = parser.parse_args()
    # Only dcvar's own toolchain links against an old glibc, so a user's CmdStan must not be chosen.
    os.environ["CMDSTAN"] = ""
    if not options.programs:
        precompile_headers(range_checks=False)
    wheel = build_wheel(options.programs or list_program_names(), options.output_directory, options.jobs)
    print(f"{wheel} ({wheel.stat().st_size / 1e6:.1f} MB)")


if __name__ == "__main__":
    main()
