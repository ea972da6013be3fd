"""Migrate a file of format 1 to format 2.

Format 1 stored each object as ["record", class name, fields], so the names in this module are those of the
release that wrote it. They are frozen, and refer to no current class.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dcvar.io.model_schema import Document
from dcvar.results.convergence import compute_min_ebfmi

_RENAMED_ARRAYS = {
    "A": "transition_matrix",
    "copula_nu": "copula.nu",
    "fold_a": "copula.a",
    "fold_c": "copula.c",
    "thresholds1": "thresholds.1",
    "thresholds2": "thresholds.2",
    "lag_offset": "lag_center.offset",
    "lag_weight": "lag_center.mean_weight",
    "spread": "random_effect_sd",
    "loadings": "items.loadings",
    "sigma_e": "items.sigma_e",
    "intercepts": "items.intercepts",
    "start_sd": "initial_state.sd",
    "start_z": "initial_state.z",
    "latent": "latent_states",
}
_GROUP_BY_SUFFIX = {
    "walk": "walk_path",
    "step": "walk_step_sd",
    "known": "walk_shared_path",
    "own": "random_effect",
}
_RENAMED_SERIES_ARRAYS = {
    "centre": "center",
    "slots": "grid_index",
    "rows": "source_row",
    "neighbours": "is_consecutive",
    "held_out": "is_held_out",
    "cell": "panel.group_index",
    "owner": "panel.unit_of_group",
    "shared_slots": "panel.shared_grid_index",
    "table_answers": "items.responses",
}
_RENAMED_DESIGN_ARRAYS = {"raw": "values", "centre": "center", "scale": "scale"}
_ITEM_KEYS = ("name", "variable", "center", "scale", "score_weight", "categories")


def migrate_fit(
    document: Document, arrays: Mapping[str, np.ndarray], sample_stats: Mapping[str, np.ndarray]
) -> tuple[Document, dict[str, np.ndarray]]:
    """Return the root document and the draws in format 2."""
    fields = {name: _convert_value(value) for name, value in document["fields"].items()}
    model, sampler = fields["model"], fields["sampler"]
    min_ebfmi = compute_min_ebfmi(sample_stats["energy"]) if "energy" in sample_stats else np.nan
    migrated = {
        "model": _migrate_model(model),
        "sampler": sampler,
        "diagnostics": fields["diagnostics"] | {"min_ebfmi": min_ebfmi},
        "cmdstan_version": fields["cmdstan_version"],
        "notes": fields["notes"],
        "panel_member": model["class"] == "PersonModel",
    }
    # Only a note recorded the naive method of dcvar_sem.
    migrated["model"]["item_means"] = any("is the mean of its items" in note for note in fields["notes"])
    if fields["program_lost"] or sampler["stan_file"] is not None:
        change = "the fit was saved by a release that did not compare the programs"
        migrated["model"]["custom_program"] = {"bundled_priors": False, "likelihood_change": change}
    draws = {name: arrays[entry[1]] for name, entry in document["draws"].items() if entry[0] == "array"}
    return migrated, _migrate_draws(draws, model.get("knots", ()))


def migrate_series(record: list, arrays: Mapping[str, np.ndarray]) -> tuple[Document, dict[str, np.ndarray]]:
    """Return the document and the arrays of the data in format 2."""
    fields = _convert_value(record)
    document: Document = {
        "variables": fields["names"],
        "categories": fields.get("categories", [[], []]),
        "standardize": fields["standardize"],
        "na_values": [],
        "warnings": [],
        "lags": 1,
        "table_row_count": fields["table_length"],
        "dropped_row_count": fields["dropped"],
        "time_name": fields["time_name"],
        "grid": _migrate_grid(fields["grid"]),
        "labels": {name: _migrate_column(column) for name, column in fields["labels"][1].items()},
    }
    if fields["class"] == "Panel":
        document["panel"] = {
            "id_var": fields["id_name"],
            "ids": fields["people"],
            "condition_names": fields["condition_names"],
            "conditions": fields["conditions"],
        }
    if fields["class"] == "ItemSeries":
        document["items"] = [dict(zip(_ITEM_KEYS, item, strict=True)) for item in fields["items"]]

    array_names = _RENAMED_SERIES_ARRAYS | {f"label_{name}": f"labels.{name}" for name in document["labels"]}
    for design in ("covariates", "mean_covariates", "predictors"):
        if design in fields:
            document[design] = {key: fields[design][key] for key in ("columns", "levels", "trend", "standardize")}
            array_names |= {f"{design}_{old}": f"{design}.{new}" for old, new in _RENAMED_DESIGN_ARRAYS.items()}
    migrated = {array_names.get(name, name): values for name, values in arrays.items()}
    return document, migrated | {"grid_shift": np.zeros_like(migrated["grid_index"])}


def _migrate_grid(grid: Document) -> Document:
    """Format 1 had only weeks from Monday to Friday, days from midnight, and no Unix timestamps."""
    clock = grid["clock"]
    return {
        "columns": grid["columns"],
        "join_rows": grid["join"],
        "bridges_gaps": False,
        "moves_rows": False,
        "join_beeps": False,
        "unix_timestamps": False,
        "beep_range": grid["beeps"],
        "day_start": 0,
        "day_start_by_id": [],
        "frequency": {
            "unit": clock["unit"],
            "step": clock["step"],
            "origin": clock["origin"],
            "description": clock["words"],
            "weekmask": "1111100",
            "day_start": 0,
        },
    }


def _migrate_column(column: list) -> Document:
    match column:
        case ["array", _, dtype]:
            return {"type": "number", "dtype": dtype}
        case ["periods", _, dtype]:
            return {"type": "period", "dtype": dtype}
        case ["stamps", _, dtype, time_zone]:
            return {"type": "time", "dtype": dtype, "time_zone": time_zone}
        case ["levels", _, categories, ordered, dtype]:
            return {"type": "categorical", "dtype": dtype, "categories": _convert_value(categories), "ordered": ordered}
    raise ValueError(f"unknown type of column {column!r}")


def _convert_value(value: Any) -> Any:
    """Return tuples as lists, labels as in format 2, and records as dicts with their class name under "class"."""
    match value:
        case ["tuple", *items]:
            return list(map(_convert_value, items))
        case ["record", name, fields]:
            return {"class": name} | {key: _convert_value(item) for key, item in fields.items()}
        case ["period", ordinal, frequency]:
            return {"type": "period", "ordinal": ordinal, "frequency": frequency}
        case ["scalar", type_name, text]:
            return {"type": type_name.lower(), "text": text}
    return value


def _migrate_model(model: Document) -> Document:
    mean, margins, dependence = model["mean"], model["margins"], model["dependence"]
    family = dependence["coupling"]["family"]
    document: Document = {
        "mean": {
            "time_varying": mean["drifting"],
            "switching": [name for name in dependence.get("switch", ()) if name != "sigma"],
            "include_mean": True,
            "lags": 1,
            "latent_lags": False,
        },
        "margins": {
            "by_state": [list(map(_migrate_margin, state)) for state in margins.get("by_state") or [margins["pair"]]],
            "time_varying_scales": margins["drifting"],
            "mean_reverting_scales": False,
        },
        "dependence": {
            "copula": family | {"family": family["name"], "fixed": dict(family["fixed"])},
            "random_walk": dependence.get("walk", False),
            "covariates": dependence.get("covariates", False),
            "zero_init_eta": dependence.get("walk_starts_late", False),
            "states": dependence.get("K", 1),
            "residual_z": 0.0,
            "vine_order": [],
        },
        "measurement": model["measurement"]["pair"],
        "update_order": [],
        "observed_lags": any(
            scale["levels"] or scale["floor"] is not None or scale["ceiling"] is not None
            for scale in model["measurement"]["pair"]
        ),
        "priors": {name: value for name, value in model["priors"].items() if name != "class"},
    }
    if indicators := model.get("indicators"):
        document["indicators"] = indicators | {
            "free_initial_state": indicators["free_start"],
            "measurement": [],
            "update_order": [],
        }
    if dependence["class"] == "Pooling":
        document["random_effects"] = {"effects": dependence["random"], "center": dependence["centred"]}
    return document


def _migrate_margin(margin: Document) -> Document:
    return {
        "family": margin["name"],
        "skew_direction": margin["direction"],
        "bound_sharpness": margin["barrier"],
    }


def _migrate_draws(draws: dict[str, np.ndarray], shared_steps: list[int]) -> dict[str, np.ndarray]:
    migrated = {}
    for name, values in draws.items():
        effect, _, suffix = name.rpartition("_")
        if name == "Phi":
            migrated[name] = values[None]  # it gains the lag axis
        elif name == "lag_level":  # (variable, 1 + covariate, draw)
            migrated["lag_center.offset"] = values[:, :1]
            migrated["lag_center.mean_weight"] = np.zeros((len(values), 1, 1))
            migrated["lag_center.covariate_effects"] = values[:, 1:]
        elif suffix in _GROUP_BY_SUFFIX:
            migrated[f"{_GROUP_BY_SUFFIX[suffix]}.{effect}"] = values
            if suffix == "known":
                migrated[f"walk_shared_steps.{effect}"] = np.array(shared_steps)
        else:
            migrated[_RENAMED_ARRAYS.get(name, name)] = values
    return migrated
