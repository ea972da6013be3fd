"""Check two installations, each in a new environment outside the checkout.

A platform wheel with the given programs must run the README's first example within the time limit, with
no compiler, and write nothing to an empty cache. An installation of the last commit by git URL must run
it too. Both then fit the other models, compiling what they lack.
"""

import re
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIME_LIMIT_SECONDS = 15
OTHER_MODELS = """
import dcvar as dv

table = dv.simulate_dcvar(200, dv.rho_step(200), seed=1).data
items = dv.simulate_dcvar_sem(60, seed=1)
for fit in (
    dv.dcvar_covariate(table.assign(x=table["time"] % 7), covariates="x", seed=1),
    dv.dcvar_multilevel(dv.simulate_dcvar_multilevel(8, 40, seed=1).data, seed=1),
    dv.dcvar_sem(items.data, items.indicators, seed=1),
):
    fit.save("fit.nc")
    print(dv.load("fit.nc"), fit.loo(), sep="\\n")
"""


def read_readme_example() -> str:
    match = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    if not match:
        sys.exit("README.md has no Python example")
    return match[1]


def build_wheel(programs: list[str], output_directory: Path) -> Path:
    command = [sys.executable, ROOT / "scripts" / "build_wheel.py", *programs]
    subprocess.run([*command, "--jobs", "2", "--output-directory", output_directory], check=True)
    (wheel,) = output_directory.glob("*.whl")
    return wheel


def install_requirement(requirement: str, environment_directory: Path) -> None:
    print(f"Installing {requirement}", flush=True)
    venv.create(environment_directory, with_pip=True)
    python = environment_directory / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", requirement], check=True)


def run_script(script: str, environment_directory: Path, variables: dict[str, str] | None = None) -> None:
    command = [environment_directory / "bin" / "python", "-I", "-c", script]
    subprocess.run(command, cwd=environment_directory, env=variables, check=True)


def run_without_toolchain(example: str, environment_directory: Path, home: Path) -> float:
    """Run the example with no compiler and an empty cache, and return the elapsed seconds."""
    home.mkdir()
    cache = home / "dcvar-cache"
    variables = {"HOME": str(home), "PATH": str(environment_directory / "bin"), "DCVAR_CACHE": str(cache)}
    start_time = time.monotonic()
    run_script(example, environment_directory, variables)
    elapsed_seconds = time.monotonic() - start_time
    if cache.exists():
        sys.exit("The wheel wrote to the cache")
    return elapsed_seconds


def main(programs: list[str]) -> None:
    example = read_readme_example()
    with tempfile.TemporaryDirectory(prefix="dcvar install ") as temporary_directory:
        root = Path(temporary_directory)
        install_requirement(str(build_wheel(programs, root / "dist")), root / "wheel")
        elapsed_seconds = run_without_toolchain(example, root / "wheel", root / "home")
        run_script(OTHER_MODELS, root / "wheel")

        install_requirement(f"git+{ROOT.as_uri()}", root / "git")
        run_script(example + OTHER_MODELS, root / "git")

    print(f"From the wheel, the README's example took {elapsed_seconds:.1f} s")
    if elapsed_seconds > TIME_LIMIT_SECONDS:
        sys.exit(f"That exceeds the limit of {TIME_LIMIT_SECONDS} s")


if __name__ == "__main__":
    main(sys.argv[1:])
