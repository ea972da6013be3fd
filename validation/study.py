"""Do the three models find a constant, a drifting and a switching correlation, and which does LOO pick?

python -m validation.study [REPLICATIONS]
"""

import argparse
import os
import time

import pandas as pd
from loky import cpu_count

from dcvar.simulation.study import simulation_study, study_summary
from validation.runner import format_markdown, get_output_directory, get_worker_count

SCENARIOS = ["constant", "decreasing", "large_change"]
COLUMNS = ["wins", "bias", "rmse", "coverage", "interval_width", "converged"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replications", nargs="?", type=int, default=50)
    replications = parser.parse_args().replications
    core_count = get_worker_count() or cpu_count()
    output_directory = get_output_directory("study")
    resumed = any(output_directory.glob("*/*.json"))

    start_time = time.perf_counter()
    cpu_seconds = sum(os.times()[:4])
    table = simulation_study(
        SCENARIOS, n_time=150, replications=replications, folder=output_directory, workers=core_count
    )
    seconds = time.perf_counter() - start_time
    cpu_seconds = sum(os.times()[:4]) - cpu_seconds

    summary = study_summary(table, COLUMNS)
    formatted = {
        name: [f"{value:.3f} ({mcse:.3f})" for value, mcse in summary[[name, f"{name}_mcse"]].to_numpy()]
        for name in COLUMNS
    }
    print(format_markdown(summary[["scenario", "model", "fits"]].join(pd.DataFrame(formatted))))
    print(f"\nMonte Carlo errors in brackets. {summary['failed'].sum()} of {len(table)} fits failed.")
    print(f"{seconds:.0f} s, with {core_count} cores {cpu_seconds / seconds / core_count:.0%} busy.")
    if resumed:
        print(f"This run resumed an earlier one; to time the whole study, first delete {output_directory}.")


if __name__ == "__main__":
    main()
