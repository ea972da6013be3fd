"""Run chains through cmdstanpy's public API. No other module imports cmdstanpy."""

import re
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from tqdm import TqdmWarning

from dcvar.backend.errors import make_process_error, make_start_error, make_truncation_error
from dcvar.backend.isolation import isolate_cmdstanpy
from dcvar.backend.output import DrawBuffer
from dcvar.errors import StanError

# In a notebook without widgets, the import warns about a progress bar that we do not use.
with warnings.catch_warnings(action="ignore", category=TqdmWarning):
    from cmdstanpy import CmdStanModel

_POLL_INTERVAL_SECONDS = 0.25
_KILL_INTERVAL_SECONDS = 0.01
# cmdstanpy reports the exit status of a chain only in the text of its error.
_EXIT_STATUS_PATTERN = re.compile(r"retcodes=\[(-?\d+)\]")


class ChainRunner:
    """Run the chains of one fit. The first failure, or Ctrl-C, stops all of them.

    `CmdStanModel.sample` waits for every chain that it was given, even after a failure or Ctrl-C. So each
    chain gets a call of its own, from a thread pool that this class controls.
    """

    def __init__(self, executable: Path, workspace: Path, draws: DrawBuffer) -> None:
        self._model = _load_model(executable)
        self._workspace = workspace
        self._draws = draws
        self._running_chains: set[int] = set()
        self._errors: list[BaseException] = []

    @property
    def cmdstan_version(self) -> str:
        """The version of the CmdStan that built the executable."""
        info = self._model.exe_info()
        return ".".join(info[f"stan_version_{part}"] for part in ("major", "minor", "patch"))

    def run_chains(
        self,
        chain_arguments: Sequence[Mapping[str, Any]],
        parallel_chains: int,
        report_progress: Callable[[], None],
    ) -> None:
        """Sample a chain for each mapping of cmdstanpy arguments; call `report_progress` periodically."""
        with isolate_cmdstanpy(), ThreadPoolExecutor(parallel_chains) as pool:
            try:
                futures = [
                    pool.submit(self._run_chain, chain_index, arguments)
                    for chain_index, arguments in enumerate(chain_arguments)
                ]
                while wait(futures, timeout=_POLL_INTERVAL_SECONDS).not_done:
                    report_progress()
            except BaseException as error:
                self._stop_chains(error)
                raise
        if self._errors:
            raise self._errors[0]

    def get_output_directory(self, chain_index: int) -> Path:
        """The directory that holds the CSV file and the console output of a chain."""
        return self._workspace / f"chain-{chain_index + 1}"

    def _run_chain(self, chain_index: int, arguments: Mapping[str, Any]) -> None:
        try:
            # Register first: `_stop_chains` then either waits for this chain or has recorded its error.
            self._running_chains.add(chain_index)
            try:
                if self._errors:
                    return
                csv_path = self._sample_chain(chain_index, arguments)
            finally:
                self._running_chains.discard(chain_index)
            self._draws.read_chain(chain_index, csv_path)
        except Exception as error:
            self._stop_chains(error)

    def _sample_chain(self, chain_index: int, arguments: Mapping[str, Any]) -> Path:
        output_directory = self.get_output_directory(chain_index)
        output_directory.mkdir()
        try:
            fit = self._model.sample(
                chains=1,
                chain_ids=[chain_index + 1],
                output_dir=output_directory,
                show_progress=False,
                **arguments,
            )
        except RuntimeError as error:
            label = f"Chain {chain_index + 1} (seed {arguments['seed']})"
            raise _make_chain_error(label, error, output_directory) from None
        except ValueError:
            # cmdstanpy validates the arguments before the chain starts, and the output after it ends.
            if not any(output_directory.iterdir()):
                raise
            raise make_truncation_error(self._workspace.parent) from None
        return Path(fit.csv_files[0])

    def _stop_chains(self, error: BaseException) -> None:
        """Keep queued chains from starting, and kill the others, some of which may be only just starting."""
        import psutil

        self._errors.append(error)
        while self._running_chains:
            # cmdstanpy exposes no process handle. Only this run's chains have its workspace as an argument.
            for child in psutil.Process().children():
                with suppress(psutil.Error):
                    if any(self._workspace.name in argument for argument in child.cmdline()):
                        child.kill()
            time.sleep(_KILL_INTERVAL_SECONDS)


@cache
def _load_model(executable: Path) -> CmdStanModel:
    with isolate_cmdstanpy():
        model = CmdStanModel(exe_file=executable)
        # Each call to `sample` asks for `exe_info`, which would start one more process for each chain.
        model.exe_info = cache(model.exe_info)  # type: ignore[method-assign]
        try:
            model.exe_info()
        except RuntimeError as error:
            raise make_start_error(executable, error.__cause__ or error) from None
    return model


def _make_chain_error(label: str, error: RuntimeError, output_directory: Path) -> StanError:
    console_output = "".join(path.read_text(errors="replace") for path in output_directory.glob("*.txt"))
    match = _EXIT_STATUS_PATTERN.search(str(error))
    # cmdstanpy leaves the status at -1 if the process did not start.
    exit_status = int(match[1]) if match and match[1] != "-1" else None
    return make_process_error(label, exit_status, console_output)
