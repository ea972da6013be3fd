"""Run the code blocks of the released README, manual and vignettes against today's code.

    make validate-released-examples
    make validate-released-examples ARGS="--quick saving data"

Each page runs in a process of its own and an empty directory. A page that has passed is not run again until
the source changes. Blocks marked `py`, not `python`, need a cluster, and are not run.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import PurePosixPath

from validation.runner import ROOT, build_cases, run_cases

RELEASED_COMMIT = "64975f4"
# Run before a page's blocks with --quick. A block's own sampler keywords override these.
QUICK_SETUP = """
import functools, dcvar
for name in ("dcvar dcvar_constant dcvar_hmm dcvar_covariate dcvar_multilevel dcvar_sem "
             "simulation_study").split():
    function = functools.partial(getattr(dcvar, name), chains=2, iter_warmup=150, iter_sampling=100)
    setattr(dcvar, name, function)
"""
# What a page expects its reader to have defined.
PAGE_SETUP = {
    "docs/results.md": """
import dcvar as dv
table = dv.simulate_dcvar(100, dv.rho_step(100), seed=1).data
fit = dv.dcvar(table.assign(phase=table["time"] > 50), ["y1", "y2"], seed=1)
""",
    "docs/installation.md": """
import dcvar
table = dcvar.simulate_dcvar_hmm(100, seed=1).data.rename(columns={"y1": "a", "y2": "b"})
""",
}


def run_git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=ROOT, encoding="utf-8")


def read_page(page):
    return run_git("show", f"{RELEASED_COMMIT}:{page}")


def count_blocks(page):
    return read_page(page).splitlines().count("```python")


def list_pages():
    """The released pages that have Python code blocks."""
    paths = run_git("ls-tree", "-r", "--name-only", RELEASED_COMMIT, "README.md", "docs", "vignettes")
    return [path for path in paths.splitlines() if path.endswith(".md") and count_blocks(path)]


def build_script(page, quick):
    """The page with every line outside a code block blanked, so that tracebacks cite the page's lines."""
    lines = []
    is_code = False
    for line in read_page(page).splitlines():
        if line.startswith("```"):
            is_code = line == "```python"
            lines.append("")
        else:
            lines.append(line if is_code else "")
    setup = PAGE_SETUP.get(page, "") + (QUICK_SETUP if quick else "")
    lines[0] = f"exec({setup!r})"  # in place of the title
    return "\n".join(lines)


def run_page(page, quick):
    """Raise if a block fails, so that the page is run again on resuming."""
    with tempfile.TemporaryDirectory() as working_directory:
        process = subprocess.run(
            [sys.executable, "-c", build_script(page, quick)],
            cwd=working_directory,
            env=os.environ | {"MPLBACKEND": "svg"},
            capture_output=True,
            text=True,
        )
    if process.returncode:
        traceback = process.stderr.rpartition("Traceback (most recent call last):")[2]
        raise RuntimeError(f'exit code {process.returncode}; "<string>" is {page}\n{traceback}')
    return {}


def main():
    pages = {PurePosixPath(page).stem: page for page in list_pages()}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pages", nargs="*", choices=pages, metavar="PAGE", help="%(choices)s; default: all")
    parser.add_argument("--quick", action="store_true", help="sample 2 chains of 100 draws")
    arguments = parser.parse_args()

    selected_pages = [pages[name] for name in arguments.pages or pages]
    table = run_cases("released_examples", run_page, build_cases(page=selected_pages, quick=[arguments.quick]))
    errors = table["error"].fillna("")
    for page, error in zip(table["page"], errors, strict=True):
        status = f"FAILED: {error}" if error else "passed"
        print(f"{page} (code blocks: {count_blocks(page)}) {status}")
    if failure_count := (errors != "").sum():
        sys.exit(f"{failure_count} of {len(table)} pages failed.")


if __name__ == "__main__":
    main()
