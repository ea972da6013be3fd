"""Wall time and peak memory of each public call, each in a fresh process.

A row is a statement. It may use `dv`, the length `T`, a table `data`, `quiet` (the keywords that every fit
takes), `series` of benchmarks/data.py, a scratch `directory`, and the fits named in FITS. This module imports
little, because on Linux a process inherits its parent's peak memory.
"""

import json
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

HEADER = ["Call", "T", "First call, s", "Second call, s", "Growth", "Peak MB"]
FITS = {"flat": ("constant", "dcvar_constant"), "walk": ("dcvar", "dcvar"), "hmm": ("hmm", "dcvar_hmm")}
LONG_SECONDS = 10  # imports are a small part of such a call, so it is not repeated


class Row(NamedTuple):
    statement: str
    lengths: tuple[int, ...] = (200, 5000)
    setup: str = ""  # runs first, and is not timed
    model: str = "dcvar"  # whose process `data` follows


FITTING = {
    name: Row(f"{name} = dv.{fitter}(data, **quiet)", (200, 500, 5000), model=model)
    for name, (model, fitter) in FITS.items()
}
IMPORT = Row("import dcvar", (0,))
ROWS = [
    IMPORT,
    *FITTING.values(),
    Row("dv.simulate_dcvar(T, dv.rho_step(T), seed=1)"),
    Row("walk.summary()"),
    Row("walk.fitted()"),
    Row("walk.idata"),
    Row("dv.rho_trajectory(walk)"),
    Row("dv.rho_trajectory(hmm)"),
    Row("dv.hmm_states(hmm)"),
    Row("dv.dcvar_diagnostics(walk)"),
    Row("dv.screen_copulas(walk)"),
    Row("dv.plot_residuals(walk).figure.savefig(directory / 'residuals.png')"),
    Row(
        "dv.dependence_summary(folded)",
        (200, 1000),
        setup="folded = dv.dcvar(data, copula=dv.copulas.family('frank', fold='f2'), **quiet)",
    ),
    *(Row(f"{name}.loo()") for name in FITS),
    Row("rated.loo()", (200, 1000), setup="rated = dv.dcvar_constant(data.round(), **quiet)"),
    *(Row(f"{name}.{call}") for call in ("predict()", "forecast(20)") for name in FITS),
    *(Row(f"dv.{check}({name})") for check in ("pit_test", "ppc_test") for name in FITS),
    *(Row(f"{name}.save(directory / 'fit.nc')") for name in FITS),
    *(Row(f"dv.load(directory / '{name}.nc')", setup=f"{name}.save(directory / '{name}.nc')") for name in FITS),
    *(Row(f"dv.filtered_dependence({name})") for name in ("walk", "hmm")),
    Row("walk.predict(data[:50].assign(time=data.time[:50] + T))"),
    Row("dv.impulse_response(hmm)"),
    Row("dv.prior_predictive(walk)"),
    Row("dv.dcvar(data, margins='student_t', **quiet)", (200, 1000)),
    *(
        Row(
            call,
            (200, 1000),
            setup="skewed = dv.dcvar_constant(series('constant', 'gamma', T), margins='gamma', "
            "skew_direction=1, **quiet)",
        )
        for call in ("skewed.loo()", "skewed.forecast(20)", "dv.applicability_check(skewed)")
    ),
    Row("walk.lfo()", (200,)),
    Row("walk.plot(type='rho').figure.savefig(directory / 'rho.png')"),
]


def _time_statement(row: Row, n_time: int, directory: Path) -> tuple[float, dict[str, Any]]:
    names: dict[str, Any] = {}
    if row != IMPORT:
        import dcvar

        names = {"dv": dcvar, "T": n_time, "directory": directory, "series": _make_series_loader(directory)}
        names |= {"quiet": {"vars": ["y1", "y2"], "seed": 1, "show_progress": False}}
        names["data"] = names["series"](row.model, "normal", n_time)
        for name in _find_required_fits(row):
            with (directory / f"{name}-{n_time}").open("rb") as file:
                names[name] = pickle.load(file)
        exec(row.setup, names)
    start = time.perf_counter()
    exec(row.statement, names)
    return time.perf_counter() - start, names


def _make_series_loader(directory: Path) -> Any:
    """`series`, made by another process: its imports would hide the cost of the call's own."""

    def load_series(*arguments: Any) -> Any:
        path = directory / repr(arguments)
        if not path.exists():
            code = f"from benchmarks.data import simulate_series; simulate_series{arguments!r}.to_pickle({str(path)!r})"
            subprocess.run([sys.executable, "-c", code], check=True)
        return pickle.loads(path.read_bytes())

    return load_series


def _find_required_fits(row: Row) -> set[str]:
    used = compile(f"{row.setup}\n{row.statement}", "row", "exec").co_names
    return {name for name in FITS if name in used and row != FITTING[name]}


def _measure_in_process(row: Row, n_time: int, directory: Path) -> None:
    start_time = time.time()
    first, names = _time_statement(row, n_time, directory)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    for name in (name for name in FITS if row == FITTING[name]):
        with (directory / f"{name}-{n_time}").open("wb") as file:
            pickle.dump(names[name], file)
    names.clear()
    from dcvar.backend.toolchain import get_cache_directory

    compiled = any(program.stat().st_mtime > start_time for program in get_cache_directory().glob("programs/*"))
    second = None if compiled or first > LONG_SECONDS or row == IMPORT else _time_statement(row, n_time, directory)[0]
    print(json.dumps([first, second, peak, compiled]))


def _measure_in_subprocess(row: Row, n_time: int, directory: Path) -> tuple[float, float | None, float]:
    for name in _find_required_fits(row):
        if not (directory / f"{name}-{n_time}").exists():
            _measure_in_subprocess(FITTING[name], n_time, directory)
    command = [sys.executable, "-m", "benchmarks.calls", str(ROWS.index(row)), str(n_time), str(directory)]
    for _ in range(2):  # again, if the first run had to compile
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        first, second, peak, compiled = json.loads(output.splitlines()[-1])
        if not compiled:
            break
    return first, second, peak


def iter_rows(selected: list[tuple[Row, int]]) -> Iterator[list[str]]:
    """Yield the table's rows. Growth is the last call's time over that of the line above."""
    previous: dict[Row, float] = {}
    with tempfile.TemporaryDirectory() as directory:
        for row, n_time in selected:
            first, second, peak = _measure_in_subprocess(row, n_time, Path(directory))
            growth = f"{(second or first) / previous[row]:.1f}" if row in previous else ""
            previous[row] = second or first
            times = [f"{first:.2f}", f"{second:.2f}" if second else ""]
            yield [f"`{row.statement}`", str(n_time or ""), *times, growth, f"{peak:.0f}"]


if __name__ == "__main__":
    _measure_in_process(ROWS[int(sys.argv[1])], int(sys.argv[2]), Path(sys.argv[3]))
