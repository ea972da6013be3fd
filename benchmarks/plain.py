"""A plain program as a reference, and the efficiency of one of our calls.

plain.json keeps each plain program's ESS per gradient, and a run times the gradient alone. A case that the
file lacks is measured from one chain, which takes minutes.
"""

import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any

from arviz_stats.base import array_stats
from cmdstanpy import CmdStanMCMC, CmdStanModel

from benchmarks.measure import get_cpu_seconds, measure_fits
from benchmarks.reference import DRAWS, WARMUP, count_gradients
from dcvar.backend.compile import build_program

COUNTS_PATH = Path(__file__).with_suffix(".json")


@dataclass(frozen=True)
class PlainProgram:
    name: str
    program: Path
    data: dict[str, Any]
    start: dict[str, Any]  # one of our draws, which spares the plain program the search for the posterior
    unreported: str  # the variable whose ESS does not count

    def sample_chain(self, **settings: Any) -> tuple[CmdStanMCMC, float]:
        """Return one chain and its CPU seconds."""
        program = CmdStanModel(exe_file=build_program(self.program, optimize=False))
        with tempfile.TemporaryDirectory() as directory:
            start_time = get_cpu_seconds()
            run = program.sample(
                self.data,
                chains=1,
                seed=1,
                inits=self.start,
                output_dir=directory,
                show_progress=False,
                **settings,
            )
            cpu_seconds = get_cpu_seconds() - start_time
            run.draws()
        return run, cpu_seconds

    @cached_property
    def gradient_seconds(self) -> float:
        """From steps so short that every trajectory has the full 255 of them."""
        run, cpu_seconds = self.sample_chain(
            adapt_engaged=False, iter_warmup=0, iter_sampling=16, step_size=1e-5, max_treedepth=8
        )
        return cpu_seconds / count_gradients(run).sum()

    def compute_efficiency(self, adapt_delta: float) -> float:
        key = f"{self.name} {adapt_delta}"
        if key not in json.loads(COUNTS_PATH.read_text()):
            settings = {
                "iter_warmup": WARMUP,
                "iter_sampling": DRAWS,
                "save_warmup": True,
                "max_treedepth": 12,
            }
            run, _ = self.sample_chain(adapt_delta=adapt_delta, **settings)
            reported = [not (name.startswith(self.unreported) or name.endswith("__")) for name in run.column_names]
            ess = float(array_stats.ess(run.draws()[:, :, reported].T, method="bulk").min())
            result = {key: {"min_ess": round(ess, 1), "gradients": int(count_gradients(run).sum())}}
            COUNTS_PATH.write_text(json.dumps(json.loads(COUNTS_PATH.read_text()) | result, indent=1) + "\n")
        counts = json.loads(COUNTS_PATH.read_text())[key]
        return counts["min_ess"] / counts["gradients"] / self.gradient_seconds


def measure_medians(
    fitter: Callable[..., Any], seed_count: int, derived_names: Sequence[str] = ("rho",)
) -> tuple[Any, float, float]:
    """Return the last fit, and the medians of the CPU seconds and of the ESS per CPU second."""
    measurement = measure_fits(fitter, range(1, seed_count + 1), derived_names)
    return measurement.last_fit, median(measurement.cpu_seconds), median(measurement.efficiencies)
