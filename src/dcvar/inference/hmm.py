"""Recursions of the hidden Markov chain, for all draws at once. Probabilities are (state, ..., draw)."""

import numpy as np

from dcvar.data.transitions import find_origin
from dcvar.model.posterior import ModelDraws

_MIN_PROBABILITY = 1e-300


class HiddenMarkovChain:
    """The hidden state at each transition of a series. All states are equally likely at the first step."""

    def __init__(self, model: ModelDraws) -> None:
        matrix, series = model.posterior.transition_matrix, model.series
        assert matrix is not None
        first = find_origin(series) + 1
        self.step_counts = np.diff(np.maximum(series.grid_index[1:], first), prepend=first)
        self.initial_probabilities = np.full(matrix.shape[1:], 1 / len(matrix))
        self._matrix_powers = {1: matrix}

    def get_transition_matrix(self, transition: int) -> np.ndarray:
        """Return (from state, to state, draw), over the steps between the previous transition and this one."""
        step_count = int(self.step_counts[transition])
        if step_count not in self._matrix_powers:
            power = np.linalg.matrix_power(np.moveaxis(self._matrix_powers[1], -1, 0), step_count)
            self._matrix_powers[step_count] = np.ascontiguousarray(np.moveaxis(power, 0, -1))
        return self._matrix_powers[step_count]

    def run_forward(
        self, transitions: slice, likelihood: np.ndarray, filtered: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the predicted probabilities at these transitions, and the filtered ones after the last."""
        predicted = np.empty_like(likelihood)
        for row, transition in enumerate(range(transitions.start, transitions.stop)):
            np.einsum("js,jks->ks", filtered, self.get_transition_matrix(transition), out=predicted[:, row])
            filtered = normalize_weights(predicted[:, row] * likelihood[:, row])
        return predicted, filtered

    def run_backward(
        self, transitions: slice, likelihood: np.ndarray, message: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the later transitions' likelihood, up to a factor, at these transitions and just before them."""
        messages = np.empty_like(likelihood)
        for row in reversed(range(likelihood.shape[1])):
            messages[:, row] = message
            matrix = self.get_transition_matrix(transitions.start + row)
            message = np.einsum("jks,ks->js", matrix, normalize_weights(message * likelihood[:, row]))
        return messages, message

    def find_viterbi_path(self, log_emission: np.ndarray) -> np.ndarray:
        """Return the likeliest states, from 0, under mean log emissions (state, transition) and log transitions."""
        log_matrices = {}
        scores, backpointers = np.zeros(len(log_emission)), []
        for transition, step_count in enumerate(self.step_counts):
            if step_count not in log_matrices:
                matrix = np.maximum(self.get_transition_matrix(transition), _MIN_PROBABILITY)
                log_matrices[step_count] = np.log(matrix).mean(axis=-1)
            candidates = scores[:, None] + log_matrices[step_count]
            backpointers.append(candidates.argmax(axis=0))
            scores = candidates.max(axis=0) + log_emission[:, transition]
        path = [scores.argmax()]
        for backpointer in backpointers[:0:-1]:
            path.append(backpointer[path[-1]])
        return np.array(path[::-1])

    def simulate_states(self, state: np.ndarray, transitions: range, rng: np.random.Generator) -> np.ndarray:
        """Return the states (transition, draw) at these transitions, after `state` (draw,) at the one before."""
        states, draws = np.empty((len(transitions), len(state)), np.int8), np.arange(len(state))
        for row, transition in enumerate(transitions):
            states[row] = state = draw_states(self.get_transition_matrix(transition)[state, :, draws].T, rng)
        return states


def normalize_weights(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=0)


def compute_relative_likelihood(log_density: np.ndarray) -> np.ndarray:
    """Scale by the likeliest state, so that an outlier cannot underflow in all of them."""
    finite = np.maximum(log_density, -1e300)  # a held-out row may be impossible in every state
    return np.exp(finite - finite.max(axis=0))


def draw_states(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return one state, from 0, for each column of `probabilities` (state, ...)."""
    return (np.cumsum(probabilities, axis=0)[:-1] < rng.random(probabilities.shape[1:])).sum(axis=0)
