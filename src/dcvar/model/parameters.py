"""Reported parameters: draws with the labels and units that users see."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Axis:
    dim: str
    labels: tuple[Hashable, ...]  # in the user's terms
    keys: tuple[Hashable, ...]  # between the brackets of a name such as Phi[1,2]
    template: str = "{}"  # formats a label for an element's description
    descriptions: tuple[str, ...] = ()  # replace the labels in `template`, if given

    @classmethod
    def from_positions(cls, dim: str, labels: Sequence[Hashable], template: str = "{}") -> Self:
        """Return an axis whose keys are the positions, from 1."""
        return cls(dim, tuple(labels), tuple(range(1, len(labels) + 1)), template)

    @classmethod
    def from_labels(cls, dim: str, labels: Sequence[Hashable], template: str = "{}") -> Self:
        """Return an axis whose keys are its labels."""
        return cls(dim, tuple(labels), tuple(labels), template)

    @classmethod
    def from_states(cls, state_count: int, dim: str = "state", template: str = "in state {}") -> Self:
        return cls.from_labels(dim, range(1, state_count + 1), template)


@dataclass(frozen=True, eq=False)
class Parameter:
    """Draws (*axes, draw) on the standardised scale; factor * values + offset is in the data's units."""

    values: np.ndarray
    meaning: str
    axes: tuple[Axis, ...] = ()
    factor: ArrayLike = 1.0  # broadcasts against the axes
    offset: ArrayLike = 0.0

    @property
    def flat(self) -> np.ndarray:
        """(element, draw)."""
        return self.values.reshape(-1, self.values.shape[-1])

    def move_state_axis(self) -> Self:
        """For values (*axes, state, draw): put the state axis first, or drop it if its length is 1."""
        state_count = self.values.shape[-2]
        if state_count == 1:
            return replace(self, values=self.values[..., 0, :])
        axes = (Axis.from_states(state_count), *self.axes)
        return replace(self, values=np.moveaxis(self.values, -2, 0), axes=axes)

    def to_data_units(self) -> Self:
        values = np.expand_dims(self.factor, -1) * self.values + np.expand_dims(self.offset, -1)
        return replace(self, values=values, factor=1.0, offset=0.0)

    def format_element_names(self, name: str) -> list[str]:
        keys = itertools.product(*(axis.keys for axis in self.axes))
        return [f"{name}[{','.join(map(str, key))}]" if key else name for key in keys]

    def describe_elements(self) -> list[str]:
        phrases = [list(map(axis.template.format, axis.descriptions or axis.labels)) for axis in self.axes]
        elements = itertools.product(*phrases)
        if self.axes and self.axes[0].dim == "state":  # the state is the first axis, but reads best last
            return [" ".join((self.meaning, *others, state)) for state, *others in elements]
        return [" ".join((self.meaning, *element)) for element in elements]
