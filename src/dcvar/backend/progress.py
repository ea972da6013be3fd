"""Progress bars that change no global state."""

import threading
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm


class ProgressBar(tqdm):
    """Plain tqdm starts a monitor thread, and its lock fixes multiprocessing's start method."""

    monitor_interval = 0


ProgressBar.set_lock(threading.RLock())


class DrawCounter:
    """Count the draws in the CSV file that a chain is writing, reading each line once."""

    def __init__(self, output_directory: Path) -> None:
        self._output_directory = output_directory
        self._offset = 0
        self._line_count = 0

    def count_draws(self) -> int:
        """The number of draws so far, which is 0 during warm-up."""
        for csv_path in self._output_directory.glob("*.csv"):
            # The file is deleted as soon as its draws have been read.
            with suppress(FileNotFoundError), csv_path.open("rb") as file:
                file.seek(self._offset)
                for line in file:
                    if not line.endswith(b"\n"):
                        break
                    self._offset += len(line)
                    if not line.startswith((b"#", b"\n")):
                        self._line_count += 1
        return max(self._line_count - 1, 0)  # The first line is the header.
