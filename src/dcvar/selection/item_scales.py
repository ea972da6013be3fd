"""Decide which items are ordinal or censored."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from dcvar.data.categories import compute_category_numbers
from dcvar.errors import make_choice_error
from dcvar.measurement.scale import ResponseScale, read_arguments, read_scale
from dcvar.selection.items import ItemTable


def read_item_scales(items: ItemTable, measurement: Any, limits: Any) -> tuple[ResponseScale, ...]:
    """Each argument is one value, a pair for the latent variables, or a mapping by item or latent name."""
    kinds = _select_by_item(items, "measurement", measurement, "auto")
    item_limits = _select_by_item(items, "limits", limits, None)
    if not isinstance(measurement, Mapping) and limits is not None:
        read_arguments(measurement, (None, None))  # refuses limits that can have no effect
    scales = []
    for index, (name, variable) in enumerate(zip(items.names, items.variable, strict=True)):
        kind, _ = read_arguments(kinds[index], None)[variable]
        _, ends = read_arguments("auto", item_limits[index])[variable]
        declared_levels = compute_category_numbers(items.categories[index])
        scales.append(read_scale(name, items.values[:, index], kind, ends, declared_levels))
    return tuple(scales)


def describe_item_scales(names: Sequence[Hashable], scales: Sequence[ResponseScale]) -> str:
    """Group the items by their scale, or give that scale alone if they share it."""
    names_by_scale: dict[str, list[str]] = {}
    for name, scale in zip(names, scales, strict=True):
        names_by_scale.setdefault(str(scale), []).append(str(name))
    if len(names_by_scale) == 1:
        return str(scales[0])
    return "; ".join(f"{scale} for {', '.join(group)}" for scale, group in names_by_scale.items())


def _select_by_item(items: ItemTable, keyword: str, argument: Any, default: Any) -> list[Any]:
    if not isinstance(argument, Mapping):
        return [argument] * len(items.names)
    for name in argument:
        if name not in (*items.names, *items.latents):
            raise make_choice_error(f"item or latent variable in `{keyword}`", name, [*items.names, *items.latents])
    by_variable = [argument.get(latent, default) for latent in items.latents]
    return [argument.get(name, by_variable[d]) for name, d in zip(items.names, items.variable, strict=True)]
