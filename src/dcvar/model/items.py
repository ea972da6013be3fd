"""What an `IndicatorSpec` implies for the items: their response models and thresholds."""

import numpy as np

from dcvar.data.indicators import IndicatorData
from dcvar.measurement.responses import ResponseModel, build_response_model
from dcvar.measurement.thresholds import Thresholds
from dcvar.model.posterior import IndicatorDraws, ModelDraws
from dcvar.model.spec import IndicatorSpec


def get_indicator_parts(model: ModelDraws) -> tuple[IndicatorData, IndicatorDraws]:
    """Return the series and the item parameters of a latent-variable model."""
    assert isinstance(model.series, IndicatorData)
    assert model.posterior.indicators is not None
    return model.series, model.posterior.indicators


def get_indicator_spec(model: ModelDraws) -> IndicatorSpec:
    assert model.spec.indicators is not None
    return model.spec.indicators


def build_item_responses(model: ModelDraws) -> list[ResponseModel]:
    """Return how each standardised item is observed."""
    series, indicators = get_indicator_parts(model)
    return _build_responses(get_indicator_spec(model), series, indicators.thresholds)


def build_item_threshold_maps(spec: IndicatorSpec, series: IndicatorData) -> list[Thresholds]:
    """Return each item's map from its spacing parameters to its thresholds; none if all items are continuous."""
    if spec.is_continuous:
        return []
    return list(map(Thresholds, _build_responses(spec, series, {}), series.standardized.T, strict=True))


def mark_exact_responses(spec: IndicatorSpec, series: IndicatorData) -> np.ndarray:
    """Return (row, item): where a response is present and has a density, not a probability."""
    columns = zip(spec.item_scales, series.responses.T, strict=True)
    return np.column_stack([scale.is_exact(column) for scale, column in columns])


def describe_item_differences(first: ModelDraws, second: ModelDraws) -> list[str]:
    """Describe each item that one model scores by a probability and the other by a density."""
    if not (first.spec.indicators and second.spec.indicators):
        return []
    (series, _), (second_series, _) = get_indicator_parts(first), get_indicator_parts(second)
    second_scales = dict(zip(second_series.item_names, second.spec.indicators.item_scales, strict=True))
    differences = []
    for name, scale, column in zip(
        series.item_names, first.spec.indicators.item_scales, series.responses.T, strict=True
    ):
        second_scale = second_scales.get(name, scale)
        if (scale.is_exact(column) != second_scale.is_exact(column)).any():
            differences.append(
                f"{name!r} is {scale} in one and {second_scale} in the other, and a probability cannot be ranked "
                "against a density; give both the same `measurement` and `limits`"
            )
    return differences


def _build_responses(
    spec: IndicatorSpec, series: IndicatorData, thresholds: dict[int, np.ndarray]
) -> list[ResponseModel]:
    return [
        build_response_model(scale, item.center, item.scale, thresholds.get(index))
        for index, (scale, item) in enumerate(zip(spec.item_scales, series.items, strict=True))
    ]
