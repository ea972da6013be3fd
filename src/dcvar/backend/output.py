"""Read CmdStan's CSV files into arrays, in one pass and a few megabytes at a time."""

import io
import threading
from collections.abc import Iterator
from math import prod
from pathlib import Path

import numpy as np
import pandas as pd

from dcvar.backend.errors import make_truncation_error

_BATCH_BYTES = 1 << 21


class DrawBuffer:
    """One (chain, draw, *shape) array for each variable, filled as the chains finish."""

    def __init__(self, chain_count: int, draw_count: int) -> None:
        self.variables: dict[str, np.ndarray] = {}
        self.finished_chains: set[int] = set()
        self._chain_count = chain_count
        self._draw_count = draw_count
        self._lock = threading.Lock()

    def read_chain(self, chain_index: int, csv_path: Path) -> None:
        """Store the draws of a chain, and delete its file."""
        batches = _read_batches(csv_path, self._draw_count)
        (header,) = next(batches)
        shapes = _parse_shapes(header.decode().rstrip().split(","))
        with self._lock:
            if not self.variables:
                for name, shape in shapes.items():
                    self.variables[name] = np.empty((self._chain_count, self._draw_count, *shape))
        first_row = 0
        for lines in batches:
            table = _parse_rows(lines)
            rows = slice(first_row, first_row + len(table))
            first_column = 0
            for name, shape in shapes.items():
                block = table[:, first_column : first_column + prod(shape)]
                # Stan writes arrays in column-major order.
                self.variables[name][chain_index, rows] = block.reshape((-1, *shape), order="F")
                first_column += prod(shape)
            first_row += len(table)
        self.finished_chains.add(chain_index)
        csv_path.unlink()


def read_single_row(csv_path: Path) -> np.ndarray:
    """Read a file of one row, without the rounding error of pandas' fast parser."""
    _, (line,) = _read_batches(csv_path, row_count=1)
    return np.array([float(value) for value in line.split(b",")])


def _is_table_line(line: bytes) -> bool:
    """Whether a line is the header or a row, and not a comment or a truncated line."""
    return line[0] not in b"#\n" and line.endswith(b"\n")


def _read_batches(csv_path: Path, row_count: int) -> Iterator[list[bytes]]:
    """Yield the header line alone, then batches of rows."""
    line_count = 0
    with csv_path.open("rb") as file:
        while lines := file.readlines(_BATCH_BYTES if line_count else 1):
            if table_lines := list(filter(_is_table_line, lines)):
                line_count += len(table_lines)
                yield table_lines
    if line_count != row_count + 1:
        raise make_truncation_error(csv_path.parent)


def _parse_rows(lines: list[bytes]) -> np.ndarray:
    """As one long column, pandas reads the values four times as fast as `numpy.loadtxt` does."""
    column = io.BytesIO(b"".join(lines).replace(b",", b"\n"))
    return pd.read_csv(column, header=None, dtype=float).to_numpy().reshape(len(lines), -1)


def _parse_shapes(columns: list[str]) -> dict[str, tuple[int, ...]]:
    """The last column of a variable, such as `Phi.2.2`, holds its shape.

    The parts of tuples and complex numbers, such as `z.real`, stay single columns.
    """
    last_indices: dict[str, list[str]] = {}
    for column in columns:
        name, _, index = column.partition(".")
        if index.replace(".", "").isdigit() and ":" not in name:
            last_indices[name] = index.split(".")
        else:
            last_indices[column] = []
    return {name: tuple(map(int, index)) for name, index in last_indices.items()}
