"""Draw from a Stan program's posterior, or evaluate its log density."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
from stanio.json import dump_stan_json

from dcvar.backend.compile import build_program
from dcvar.backend.config import SamplerConfig, count_usable_cores, generate_seed
from dcvar.backend.errors import make_disk_error, make_process_error
from dcvar.backend.output import DrawBuffer, read_single_row

# ArviZ's name for each of the sampler's columns, and its type.
_STATISTIC_COLUMNS: dict[str, tuple[str, type]] = {
    "lp": ("lp__", float),
    "acceptance_rate": ("accept_stat__", float),
    "step_size": ("stepsize__", float),
    "tree_depth": ("treedepth__", int),
    "n_steps": ("n_leapfrog__", int),
    "diverging": ("divergent__", bool),
    "energy": ("energy__", float),
}
_PASSTHROUGH_FIELDS = ("iter_warmup", "iter_sampling", "thin", "max_treedepth", "metric", "step_size")
_PROGRESS_LINE_COUNT = 25


@dataclass(frozen=True, eq=False)
class SamplerOutput:
    """The output of all chains. A variable of size zero is absent."""

    draws: dict[str, np.ndarray]  # (chain, draw, *shape)
    stats: dict[str, np.ndarray]  # (chain, draw)
    seed: int
    cmdstan_version: str


def sample_posterior(program: str | Path, data: Mapping[str, Any], sampler: SamplerConfig) -> SamplerOutput:
    """Run NUTS on a Stan program.

    Parameters
    ----------
    program : str or Path
        The name of a bundled program, or the path of a Stan file. `sampler.stan_file` replaces either.
    data : mapping
        The values of the program's `data` block.
    sampler : SamplerConfig
        The sampler's settings.

    Returns
    -------
    SamplerOutput
        The draws and the sampler's statistics.
    """
    from dcvar.backend.chains import ChainRunner  # cmdstanpy is slow to import

    executable = build_program(Path(sampler.stan_file) if sampler.stan_file else program)
    seed = generate_seed() if sampler.seed is None else sampler.seed
    draws = DrawBuffer(sampler.chains, ceil(sampler.iter_sampling / sampler.thin))
    with _create_workspace(data) as workspace:
        shared_arguments = _build_arguments(sampler) | {"data": workspace / "data.json", "seed": seed}
        chain_arguments = [shared_arguments | {"inits": inits} for inits in _write_inits(sampler, workspace)]
        runner = ChainRunner(executable, workspace, draws)
        with _show_progress(sampler, draws, runner.get_output_directory) as report_progress:
            runner.run_chains(chain_arguments, sampler.parallel_chains or count_usable_cores(), report_progress)
    stats: dict[str, np.ndarray] = {
        name: draws.variables.pop(column).astype(dtype) for name, (column, dtype) in _STATISTIC_COLUMNS.items()
    }
    return SamplerOutput(draws.variables, stats, seed, runner.cmdstan_version)


def evaluate_log_density(
    program: str | Path, data: Mapping[str, Any], params: Mapping[str, Any], jacobian: bool = False
) -> tuple[float, np.ndarray]:
    """Evaluate the log density of a Stan program, and its gradient.

    As in sampling, `~` statements drop their constants and `target +=` keeps them.

    Parameters
    ----------
    program : str or Path
        The name of a bundled program, or the path of a Stan file.
    data : mapping
        The values of the program's `data` block.
    params : mapping
        The constrained values of its `parameters` block.
    jacobian : bool, default False
        Whether to add the log Jacobian of the constraining transform.

    Returns
    -------
    value : float
        The log density.
    gradient : ndarray
        Its gradient with respect to the unconstrained parameters.
    """
    command = [
        str(build_program(program)),
        "log_prob",
        "constrained_params=params.json",
        f"jacobian={int(jacobian)}",
    ]
    command += ["data", "file=data.json", "output", "file=density.csv", "sig_figs=17"]
    with _create_workspace(data) as workspace:
        _write_json(workspace / "params.json", params)
        # cmdstanpy's log_prob would log Stan's message and raise without it.
        process = subprocess.run(command, cwd=workspace, capture_output=True, text=True, errors="replace")
        if process.returncode:
            raise make_process_error("The log density", process.returncode, process.stdout + process.stderr)
        row = read_single_row(workspace / "density.csv")
    return float(row[0]), row[1:]


def _build_arguments(sampler: SamplerConfig) -> dict[str, Any]:
    """The settings that all chains share, under cmdstanpy's names."""
    arguments = {name: getattr(sampler, name) for name in _PASSTHROUGH_FIELDS}
    # A chain whose parent process was killed receives SIGPIPE at its next progress line.
    arguments["refresh"] = max(1, (sampler.iter_warmup + sampler.iter_sampling) // _PROGRESS_LINE_COUNT)
    if sampler.iter_warmup == 0:
        return arguments | {"adapt_engaged": False}
    init_buffer, window, term_buffer = _compute_warmup_stages(sampler)
    return arguments | {
        "adapt_delta": sampler.adapt_delta,
        "adapt_init_phase": init_buffer,
        "adapt_metric_window": window,
        "adapt_step_size": term_buffer,
    }


def _compute_warmup_stages(sampler: SamplerConfig) -> tuple[int, int, int]:
    """The lengths of the initial buffer, the first metric window and the terminal buffer.

    If they exceed `iter_warmup`, Stan reports that it shortens them, but then never updates the metric.
    """
    total_length = sampler.init_buffer + sampler.window + sampler.term_buffer
    if total_length <= sampler.iter_warmup:
        return sampler.init_buffer, sampler.window, sampler.term_buffer
    init_buffer = sampler.init_buffer * sampler.iter_warmup // total_length
    term_buffer = sampler.term_buffer * sampler.iter_warmup // total_length
    return init_buffer, sampler.iter_warmup - init_buffer - term_buffer, term_buffer


def _write_inits(sampler: SamplerConfig, workspace: Path) -> Sequence[float | str | None]:
    """The `inits` argument of each chain: a radius, or the path of a file of values."""
    inits = sampler.inits
    if isinstance(inits, Mapping):
        return [str(_write_json(workspace / "init.json", inits))] * sampler.chains
    if isinstance(inits, Sequence):
        return [str(_write_json(workspace / f"init{i}.json", values)) for i, values in enumerate(inits)]
    return [None if inits is None else float(inits)] * sampler.chains


def _write_json(path: Path, values: Mapping[str, Any]) -> Path:
    # Stan would read a Python tuple as a Stan tuple, not as a vector.
    path.write_text(dump_stan_json({name: np.asarray(value) for name, value in values.items()}))
    return path


@contextmanager
def _create_workspace(data: Mapping[str, Any]) -> Iterator[Path]:
    """Create a temporary directory that holds data.json."""
    parent_directory = Path(tempfile.gettempdir()).resolve()
    if "," in str(parent_directory):
        # CmdStan splits file names at commas, and cmdstanpy resolves relative paths and symbolic links.
        parent_directory = Path("/tmp")
    try:
        with tempfile.TemporaryDirectory(prefix="dcvar-", dir=parent_directory) as workspace:
            _write_json(Path(workspace, "data.json"), data)
            yield Path(workspace)
    except OSError as error:
        raise make_disk_error(parent_directory, error) from None


@contextmanager
def _show_progress(
    sampler: SamplerConfig, draws: DrawBuffer, get_output_directory: Callable[[int], Path]
) -> Iterator[Callable[[], None]]:
    """Yield a function that updates one bar for all chains. The bar appears after a second."""
    if not sampler.show_progress:
        yield lambda: None
        return
    from dcvar.backend.progress import DrawCounter, ProgressBar

    counters = [DrawCounter(get_output_directory(chain_index)) for chain_index in range(sampler.chains)]
    draws_per_chain = ceil(sampler.iter_sampling / sampler.thin)
    total = sampler.chains * draws_per_chain
    # With `miniters=0` the elapsed time advances during warm-up, when the count does not.
    with ProgressBar(total=total, desc="warming up", unit="draw", delay=1, miniters=0, leave=False) as bar:

        def report_progress() -> None:
            draw_count = sum(
                draws_per_chain if chain_index in draws.finished_chains else counter.count_draws()
                for chain_index, counter in enumerate(counters)
            )
            if draw_count:
                bar.set_description("sampling", refresh=False)
            bar.update(draw_count - bar.n)

        yield report_progress
