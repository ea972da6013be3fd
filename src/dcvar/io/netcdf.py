"""A fit as one netCDF file: the groups that ArviZ reads, the arrays that dcvar reads, and JSON for the rest."""

import json
import os
import shutil
import uuid
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dcvar.backend.config import SamplerConfig
from dcvar.data import TimeSeriesData
from dcvar.errors import DataError, validate_boolean
from dcvar.io import format_1
from dcvar.io.consistency import validate_consistency
from dcvar.io.model_schema import Document, decode_spec, encode_spec
from dcvar.io.posterior_schema import decode_posterior, encode_posterior
from dcvar.io.series_schema import decode_series, encode_series, get_dimensions
from dcvar.model.support import require_bundled_likelihood
from dcvar.results.convergence import Diagnostics
from dcvar.results.filter_record import FilterRecord
from dcvar.results.fitted_model import FittedModel, require_sampled_rows
from dcvar.results.inference_data import POINTWISE_GROUPS, build_groups

if TYPE_CHECKING:
    import xarray as xr

FORMAT = 2
MAX_POINTWISE_SIZE = 2_000_000  # transitions times draws, which take 28 bytes each

# `inits` and `stan_file` are neither written nor read: a file must not name a program to compile.
_SAMPLER_KEYS = (
    *("chains", "parallel_chains", "iter_warmup", "iter_sampling", "thin", "adapt_delta", "max_treedepth"),
    *("seed", "show_progress", "metric", "step_size", "init_buffer", "window", "term_buffer"),
)
_DIAGNOSTICS_KEYS = (
    "n_divergent",
    "n_max_treedepth",
    "max_rhat",
    "min_ess_bulk",
    "min_ess_tail",
    "mean_accept_prob",
    "min_ebfmi",
)
_READ_ERRORS = (OSError, AttributeError, LookupError, TypeError, ValueError, RuntimeError)


def write_fit(fit: FittedModel, path: str | os.PathLike, *, pointwise: bool | None, overwrite: bool) -> None:
    """The write is atomic: an earlier file stays until the new one is complete."""
    target = Path(path).expanduser().resolve()
    if target.is_dir() or not target.parent.is_dir():
        raise DataError(f"cannot save to {str(path)!r}: name a file in a directory that exists.")
    if not isinstance(pointwise, bool | np.bool_ | None):
        raise DataError(f"`pointwise` must be True, False or None, not {pointwise!r}")
    validate_boolean(overwrite, "overwrite")
    if not overwrite and _has_other_data(target):
        raise DataError(
            f"{str(path)!r} exists and is not a saved fit; choose another name, or pass overwrite=True to replace it."
        )
    if pointwise:
        require_bundled_likelihood(fit.spec)
        require_sampled_rows(fit, "pointwise=True")
    tree = _build_tree(fit, pointwise)
    encoding = {
        group: {name: {"fletcher32": True} for name in tree[group].data_vars}
        for group in ("/dcvar_draws", "/dcvar_series")
    }
    temporary = target.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        temporary.touch()
        if target.exists():
            shutil.copymode(target, temporary)
        tree.to_netcdf(temporary, engine="h5netcdf", encoding=encoding)
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def read_fit(path: str | os.PathLike) -> FittedModel:
    import xarray as xr

    name = repr(str(path))
    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_datatree(
                file, engine="h5netcdf", cache=False, phony_dims="access", decode_times=False
            ) as tree:
                file_format = tree.attrs.get("dcvar_format", 0)
                if 0 < file_format <= FORMAT:
                    return _decode_tree(tree, file_format)
                version = tree.attrs.get("dcvar_version")
        except _READ_ERRORS as error:
            raise DataError(
                f"{name} cannot be read as a saved fit: it is truncated, damaged, from another program or "
                f"from a newer dcvar. Copy or save it again, or upgrade dcvar. The cause: {error}"
            ) from error
    if not file_format:
        raise DataError(f"{name} was not written by `fit.save`; try xarray.open_datatree or ArviZ on it.")
    raise DataError(
        f"{name} has format {file_format}, from dcvar {version}, and this version reads formats up to {FORMAT}; "
        "upgrade dcvar."
    )


def build_series_dataset(series: TimeSeriesData) -> xr.Dataset:
    import xarray as xr

    document, arrays = encode_series(series)
    variables = {name: (get_dimensions(name), values) for name, values in arrays.items()}
    return xr.Dataset(variables, attrs={"series": json.dumps(document, default=np.generic.item)})


def read_series_dataset(dataset: xr.Dataset, file_format: int = FORMAT) -> TimeSeriesData:
    document = json.loads(dataset.attrs["series"])
    arrays = {str(name): variable.to_numpy() for name, variable in dataset.variables.items()}
    if file_format == 1:
        document, arrays = format_1.migrate_series(document, arrays)
    return decode_series(document, arrays)


def _has_other_data(path: Path) -> bool:
    """An empty file, such as one that `tempfile` has just created, holds nothing to lose."""
    import h5py

    if not path.exists() or not path.stat().st_size:
        return False
    try:
        with path.open("rb") as file, h5py.File(file) as root:
            return "dcvar_format" not in root.attrs
    except OSError:
        return True


def _build_tree(fit: FittedModel, pointwise: bool | None) -> xr.DataTree:
    import xarray as xr

    document: Document = {
        "model": encode_spec(fit.spec),
        "sampler": {key: getattr(fit.sampler, key) for key in _SAMPLER_KEYS},
        "diagnostics": {key: getattr(fit.diagnostics, key) for key in _DIAGNOSTICS_KEYS},
        "cmdstan_version": fit.cmdstan_version,
        "notes": fit.notes,
        "panel_member": fit.is_panel_member,
    }
    if record := fit.filter_record:
        sizes = [None if np.isnan(size) else size for size in record.effective_size]
        document["appended_rows"] = {"fitted_rows": record.fitted_row_count, "effective_size": sizes}
    attributes = {
        "dcvar_format": FORMAT,
        "dcvar_version": metadata.version("dcvar"),
        "dcvar": json.dumps(document, default=np.generic.item),
    }
    draws = {
        name: ([f"{name}.axis{axis}" for axis in range(values.ndim)], values)
        for name, values in encode_posterior(fit.posterior).items()
    }
    dcvar_groups = {
        "/": xr.Dataset(attrs=attributes),
        "dcvar_draws": xr.Dataset(draws),
        "dcvar_series": build_series_dataset(fit.series),
    }
    return xr.DataTree.from_dict(_select_arviz_groups(fit, pointwise) | dcvar_groups)


def _select_arviz_groups(fit: FittedModel, pointwise: bool | None) -> dict[str, xr.Dataset]:
    """Return the groups of `fit.idata` to store. `load` derives the omitted ones again."""
    groups = build_groups(fit)
    groups.pop("trajectories", None)
    if pointwise is None:
        pointwise = 0 < fit.n_observations * fit.n_draws <= MAX_POINTWISE_SIZE
    if not pointwise:
        return {name: group for name, group in groups.items() if name not in POINTWISE_GROUPS}
    if "log_likelihood" in groups:
        for variable in groups["log_likelihood"].variables.values():
            if variable.ndim > 1:
                variable.encoding["dtype"] = "float32"  # its error is far below the Monte Carlo error
    return groups


def _decode_tree(tree: xr.DataTree, file_format: int) -> FittedModel:
    document = json.loads(tree.attrs["dcvar"])
    draws, sample_stats = (
        {str(name): values.to_numpy() for name, values in tree[group].data_vars.items()}
        for group in ("dcvar_draws", "sample_stats")
    )
    if file_format == 1:
        document, draws = format_1.migrate_fit(document, draws, sample_stats)

    spec = decode_spec(document["model"])
    diagnostics = Diagnostics(**{key: document["diagnostics"][key] for key in _DIAGNOSTICS_KEYS})
    record = None
    if appended := document.get("appended_rows"):
        record = FilterRecord(int(appended["fitted_rows"]), np.array(appended["effective_size"], float))
    fit = FittedModel(
        spec=spec,
        series=read_series_dataset(tree["dcvar_series"].to_dataset(), file_format),
        posterior=decode_posterior(draws, spec),
        sample_stats=sample_stats,
        sampler=SamplerConfig(**{key: document["sampler"][key] for key in _SAMPLER_KEYS}),
        diagnostics=diagnostics,
        cmdstan_version=document["cmdstan_version"],
        notes=tuple(document["notes"]),
        is_panel_member=document["panel_member"],
        filter_record=record,
    )
    validate_consistency(fit)
    return fit
