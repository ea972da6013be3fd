"""Checkpoints of finished tasks, so that a killed run resumes where it stopped."""

import dataclasses
import inspect
import json
import os
import re
import uuid
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from dcvar.errors import DataError
from dcvar.simulation.pool import Outcome, compute_digest, run_tasks

SETTINGS_FILE_NAME = "dcvar-settings.json"


def _describe_code(code: CodeType) -> tuple[list[Any], set[str]]:
    """Return the bytecode and constants, without file names or line numbers, and the global names that it may read."""
    nested_code = [_describe_code(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    constants = [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
    instructions = [code.co_code.hex(), code.co_names, constants, [body for body, _ in nested_code]]
    return instructions, set(code.co_names).union(*(names for _, names in nested_code))


def fingerprint_setting(value: Any, callers: tuple[Any, ...] = ()) -> Any:
    """Return JSON data that changes when the setting does, and is the same in every process.

    A user's function is identified by its code, its defaults and the variables and functions that it references,
    since two lambdas have one name. The functions that it imports are identified by name.
    """
    fingerprint_nested = partial(fingerprint_setting, callers=callers)
    match value:
        case None | str() | bool() | int():
            return value
        case np.generic() | np.ndarray() | pd.Series():
            return fingerprint_nested(value.tolist())
        case pd.DataFrame():
            return compute_digest(value.to_csv())
        case Mapping():
            return {str(key): fingerprint_nested(value[key]) for key in sorted(value, key=str)}
        case list() | tuple():
            return [fingerprint_nested(item) for item in value]
        case set() | frozenset():
            return sorted(map(repr, value))
        case partial():
            return fingerprint_nested([value.func, value.args, value.keywords])
    if inspect.ismodule(value):
        return value.__name__
    if inspect.isfunction(value):
        is_imported = callers and value.__module__ != callers[0].__module__
        if is_imported or value in callers or str(value.__module__).partition(".")[0] == "dcvar":
            return f"{value.__module__}.{value.__qualname__}"
        instructions, names = _describe_code(value.__code__)
        referenced_globals = {name: value.__globals__[name] for name in names & value.__globals__.keys()}
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = [instructions, referenced_globals, closure, value.__defaults__, value.__kwdefaults__]
        return compute_digest(fingerprint_setting(parts, (*callers, value)))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: fingerprint_nested(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if hasattr(value, "kwds") and hasattr(value, "dist"):  # a frozen SciPy distribution prints no parameters
        return fingerprint_nested([value.dist.name, value.args, value.kwds])
    return re.sub(r" at 0x\w+", "", repr(value))


def _write_atomically(path: Path, content: Any) -> None:
    """Write JSON so that a crash of the process or the machine leaves no partial file at `path`."""
    temporary_path = path.with_name(f"{uuid.uuid4().hex}.partial")
    with temporary_path.open("w") as file:
        json.dump(content, file, default=lambda array: array.tolist())
        file.flush()
        os.fsync(file.fileno())
    temporary_path.replace(path)


def run_resumably[Key: Hashable](
    tasks: Mapping[Key, Callable[[], Any]],
    output_directory: str | os.PathLike,
    settings: dict[str, Any],
    **pool_options: Any,
) -> dict[Key, Outcome]:
    """`run_tasks` for tasks that return JSON data, skipping those whose result is in `output_directory`.

    A failure is not saved, because its cause may be transient: the next run retries that task.
    """
    output_directory = Path(output_directory).expanduser()
    settings = fingerprint_setting(settings)
    results_directory = output_directory / f"results-{compute_digest(settings)}"
    if any(output_directory.glob("results-*/*.json")) and (output_directory / SETTINGS_FILE_NAME).exists():
        saved_settings = json.loads((output_directory / SETTINGS_FILE_NAME).read_text())
        changed = [name for name in saved_settings | settings if saved_settings.get(name) != settings.get(name)]
        if changed:
            raise DataError(
                f"{output_directory} holds a study that differs from this one in: {', '.join(changed)}. "
                f"Use another `folder`, or the earlier settings, which are in {SETTINGS_FILE_NAME} there."
            )
    results_directory.mkdir(parents=True, exist_ok=True)
    _write_atomically(output_directory / SETTINGS_FILE_NAME, settings)
    files = {key: results_directory / f"{compute_digest(key)}.json" for key in tasks}
    outcomes = {key: Outcome(*json.loads(file.read_text())) for key, file in files.items() if file.exists()}
    remaining = {key: task for key, task in tasks.items() if key not in outcomes}
    outcomes |= run_tasks(
        remaining, on_success=lambda key, outcome: _write_atomically(files[key], outcome), **pool_options
    )
    return {key: outcomes[key] for key in tasks}
