"""The results of a saved fit that are pinned, and their compact form in JSON."""

import dataclasses
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from saved.tables import NEW_ROW_COUNT

import dcvar as dv

FORMAT_1_DIRECTORY = Path(__file__).parent / "format_1"
SAMPLER_SETTINGS = ("chains", "iter_warmup", "iter_sampling", "thin", "adapt_delta", "max_treedepth", "seed")
MAX_LISTED_CHARACTERS = 60
PROBS = (0.1, 0.9)


def get_attributes(result, names):
    return {name: getattr(result, name) for name in names}


def get_last_person(fit, new_rows):
    person = fit.person(new_rows["id"].iloc[-1])
    return {"parameters": dv.draws(person, format="draws_matrix").to_numpy(), "fitted": person.fitted()}


# These need only the draws and the data, and so hold for a fit from an edited program too.
STORED_QUANTITIES = {
    "counts": lambda fit, new_rows: get_attributes(fit, ["chains", "n_draws", "n_transitions"]),
    "notes": lambda fit, new_rows: list(fit.notes),
    "priors": lambda fit, new_rows: dataclasses.asdict(fit.spec.priors),
    "sampler": lambda fit, new_rows: get_attributes(fit.sampler, SAMPLER_SETTINGS),
    "cmdstan_version": lambda fit, new_rows: fit.cmdstan_version,
    "sample_stats": lambda fit, new_rows: dict(fit.sample_stats),
    "diagnostics": lambda fit, new_rows: dv.dcvar_diagnostics(fit),
    "series_values": lambda fit, new_rows: fit.series.values,
    "draws": lambda fit, new_rows: dv.draws(fit),
    "draws_in_data_units": lambda fit, new_rows: dv.draws(fit, format="draws_matrix", units="data").to_numpy(),
    "parameter_names": lambda fit, new_rows: fit.to_frame()["variable"].tolist(),
    "to_frame": lambda fit, new_rows: fit.to_frame(),
    "to_frame_in_data_units": lambda fit, new_rows: fit.to_frame(units="data"),
    "rho_trajectory": lambda fit, new_rows: dv.rho_trajectory(fit, PROBS),
}
DERIVED_QUANTITIES = {
    "dependence_summary": lambda fit, new_rows: dv.dependence_summary(fit, PROBS),
    "phi_trajectory": lambda fit, new_rows: dv.phi_trajectory(fit, PROBS, units="data"),
    "sigma_trajectory": lambda fit, new_rows: dv.sigma_trajectory(fit, PROBS, units="data"),
    "covariate_effects": lambda fit, new_rows: dv.covariate_effects(fit, PROBS),
    "fitted": lambda fit, new_rows: fit.fitted(),
    "predict": lambda fit, new_rows: fit.predict(),
    "predict_new_rows": lambda fit, new_rows: fit.predict(new_rows),
    "log_likelihood": lambda fit, new_rows: dv.draws(fit, "log_lik"),
    "loo": lambda fit, new_rows: fit.loo().pointwise,
    "pit": lambda fit, new_rows: dv.pit_values(fit, seed=7),
    "hmm_states": lambda fit, new_rows: get_attributes(dv.hmm_states(fit), ["gamma", "filtered", "viterbi"]),
    "random_effects": lambda fit, new_rows: dv.random_effects(fit, units="data"),
    "predictor_effects": lambda fit, new_rows: dv.predictor_effects(fit, PROBS, units="data"),
    "person": get_last_person,
    "latent_states": lambda fit, new_rows: dv.latent_states(fit, PROBS),
    "item_table": lambda fit, new_rows: fit.item_table(),
    "impulse_response": lambda fit, new_rows: dv.impulse_response(fit, 2, PROBS),
    "forecast": lambda fit, new_rows: fit.forecast(NEW_ROW_COUNT, seed=7).summary(PROBS),
    "forecast_with_covariates": lambda fit, new_rows: fit.forecast(NEW_ROW_COUNT, covariates=new_rows, seed=7).summary(
        PROBS
    ),
    "replicates": lambda fit, new_rows: dv.replicates(fit, 5, seed=7).draws,
    "ppc_test": lambda fit, new_rows: dv.ppc_test(fit, 10, seed=7),
    "prior_predictive": lambda fit, new_rows: dv.prior_predictive(fit, 5, seed=7).draws,
}
QUANTITIES = STORED_QUANTITIES | DERIVED_QUANTITIES


def summarize_result(result, path=""):
    """A flat dict from the path of each column, coordinate or field of `result` to its summary."""
    match result:
        case pd.DataFrame():
            parts = {"index": result.index} | {name: column.array for name, column in result.items()}
        case pd.Series():
            parts = {"index": result.index, "values": result.array}
        case xr.Dataset():
            parts = {"names": sorted(result.data_vars)} | dict(result.data_vars)
        case xr.DataArray():
            labels = {dim: result.indexes[dim] for dim in result.dims if dim not in ("chain", "draw")}
            parts = {"dims": list(result.dims), "values": result.to_numpy()} | labels
        case Mapping():
            parts = result
        case _ if dataclasses.is_dataclass(result):
            parts = dataclasses.asdict(result)
        case np.ndarray() | pd.Index() | pd.api.extensions.ExtensionArray():
            return {path: summarize_array(result)}
        case _:
            return {path: result.item() if isinstance(result, np.generic) else result}
    summary = {}
    for name, part in parts.items():
        summary |= summarize_result(part, f"{path}/{name}".lstrip("/"))
    return summary


def summarize_array(array):
    if np.asarray(array).dtype.kind == "f":
        return summarize_numbers(np.asarray(array))
    return summarize_labels([str(label) for label in (array.ravel() if array.ndim > 1 else array)])


def summarize_numbers(values):
    """The shape, then the mean, the root mean square and a weighted mean that depends on the order.

    The weights are between 1 and 3, so a change in any one value shows. Values that are not finite count
    as 0, and the text that gives the shape identifies them by a checksum.
    """
    is_finite = np.isfinite(values)
    layout = "x".join(map(str, values.shape))
    if not is_finite.all():
        nonfinite = [f"{index}:{values.flat[index]}" for index in np.flatnonzero(~is_finite)]
        layout += f", {len(nonfinite)} not finite, crc {compute_checksum(nonfinite)}"
    if not is_finite.any():
        return [layout]
    finite = np.where(is_finite, values, 0).ravel()
    weights = 2 + np.cos(np.arange(finite.size))
    statistics = finite.mean(), np.sqrt(np.mean(finite**2)), np.mean(weights * finite)
    return [layout, *(float(f"{statistic:.10g}") for statistic in statistics)]


def summarize_labels(labels):
    """Short lists whole, and others as their length, their ends and a checksum."""
    text = "; ".join(labels)
    if len(text) <= MAX_LISTED_CHARACTERS:
        return text
    return f"{len(labels)} labels, {labels[0]} to {labels[-1]}, crc {compute_checksum(labels)}"


def compute_checksum(texts):
    return f"{zlib.crc32('\n'.join(texts).encode()):08x}"
