"""Print the benchmarks as Markdown. Run them on a machine that is otherwise idle.

python -m benchmarks.run                        everything
python -m benchmarks.run calls                  one section, such as calls, efficiency, multilevel or tour
python -m benchmarks.run "normal T=200" loo     the rows that have every word of any one argument
"""

import argparse
import os
import platform
import re
from collections.abc import Iterable
from itertools import chain

from benchmarks import calls


def _split_tokens(text: str) -> set[str]:
    return set(re.findall(r"[NT]=\d+|\w+", text))


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n## {title}\n")
    for cells in chain([header, ["---"] + ["---:"] * (len(header) - 1)], rows):
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("filters", nargs="*", default=[""])
    parser.add_argument("--seeds", type=int, default=3, help="fits for each row of efficiency")
    parser.add_argument("--full", action="store_true", help="run plain.stan in full, which takes hours")
    options = parser.parse_args()

    def is_selected(name: str) -> bool:
        return any(_split_tokens(row_filter) <= _split_tokens(name) for row_filter in options.filters)

    print(f"{os.cpu_count()} cores, {platform.platform(terse=True)}, Python {platform.python_version()}")
    timed_calls = [(row, n) for row in calls.ROWS for n in row.lengths if is_selected(f"calls {row.statement} T={n}")]
    if timed_calls:
        print_table("Time and memory", calls.HEADER, calls.iter_rows(timed_calls))

    # Only now, or the calls above would inherit their memory.
    from benchmarks import efficiency, extensions, multilevel, sem, tour

    if fits := [row for row in efficiency.ROWS if is_selected(f"efficiency {row.name}")]:
        print_table("Efficiency", efficiency.HEADER, efficiency.iter_rows(fits, options.seeds, options.full))
    sections = {"extensions": extensions, "multilevel": multilevel, "sem": sem, "tour": tour}
    selected = {title: [name for name in s.CASES if is_selected(f"{title} {name}")] for title, s in sections.items()}
    for title, section in sections.items():
        if selected[title]:
            print_table(title.capitalize(), section.HEADER, section.iter_rows(selected[title], options.seeds))
    if not (timed_calls or fits or any(selected.values())):
        parser.error(f"no row matches {options.filters}")


if __name__ == "__main__":
    main()
