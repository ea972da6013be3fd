"""Turn the output of a failed Stan process into an error with a remedy."""

import re
import signal
from pathlib import Path

from dcvar.errors import StanError

# CmdStan's progress reports, and advice that does not apply to a failed run.
_IGNORED_LINE_PATTERN = re.compile(
    r"Iteration:|Gradient evaluation|1000 transitions|Adjust your|(but )?[Ii]f this warning|Informational|$"
)
_DISK_REMEDY = "If the disk is full, free some space or set TMPDIR to a directory on another disk."

# A pattern in Stan's message, and the remedy for it. The first match counts.
_REMEDIES = {
    "parameter initialization": "Give each parameter a value of the shape that the program declares.",
    r"does not exist|dims found=\(\)": "The program needs a variable that it was not given. "
    "An edited `stan_file` can declare only the data in `fit.stan_data`.",
    "Initialization .*failed": "No starting point had a finite density. Check `inits` and the data.",
    "iostream error": f"Its output was truncated. {_DISK_REMEDY}",
    "SIGKILL": "The system may have run out of memory. Try fewer `parallel_chains`.",
    "SIGXFSZ": "Its output exceeded the file size limit. Raise the limit with `ulimit -f`.",
    "shared libraries": "The CmdStan that built it has moved. Delete the executable, and it is built again.",
    r"\A\Z": f"It printed nothing, so it may not have started. Check the process limit. {_DISK_REMEDY}",
    "": "Check the data and any `inits` or `stan_file`, then fit again.",
}


def make_process_error(label: str, exit_status: int | None, console_output: str) -> StanError:
    """The error for a Stan process that failed. A negative `exit_status` is the number of a signal."""
    # CmdStan first echoes its arguments, of which `num_threads` is the last.
    last_lines = re.split(r"num_threads = .*", console_output)[-1].splitlines()[-50:]
    lines = [line.strip() for line in last_lines if not _IGNORED_LINE_PATTERN.match(line.strip())]
    if exit_status is not None and exit_status < 0:
        lines.append(f"It was terminated by {signal.Signals(-exit_status).name}.")
    message = "\n".join(dict.fromkeys(lines[-8:]))
    remedy = next(remedy for pattern, remedy in _REMEDIES.items() if re.search(pattern, message))
    return StanError(f"{label} failed:\n{message}\n{remedy}")


def make_disk_error(directory: Path, cause: object) -> StanError:
    """The error for a temporary directory that cannot be written."""
    return StanError(f"Stan could not use the temporary directory {directory}: {cause}. {_DISK_REMEDY}")


def make_truncation_error(directory: Path) -> StanError:
    """The error for incomplete output. CmdStan does not notice if its last write fails."""
    return make_disk_error(directory, "its output was truncated")


def make_start_error(executable: Path, cause: object) -> StanError:
    """The error for an executable that the operating system cannot run."""
    return StanError(
        f"{executable} could not be run: {cause}. If the file is damaged, or the CmdStan that built it has "
        "moved, delete it. If its directory does not permit execution, set DCVAR_CACHE to another."
    )
