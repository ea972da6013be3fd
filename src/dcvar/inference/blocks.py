"""Iterate over a model's transitions in blocks, with its hidden states or latent variables integrated out."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np

from dcvar.chunking import split_into_chunks
from dcvar.errors import DataError
from dcvar.inference.block import Block, Conditioning
from dcvar.inference.hmm import HiddenMarkovChain, compute_relative_likelihood, normalize_weights
from dcvar.inference.lag_filter import predict_rows
from dcvar.inference.latent import iter_latent_blocks
from dcvar.memory import require_memory
from dcvar.model.conditional import build_emission
from dcvar.model.posterior import ModelDraws
from dcvar.model.support import require_bundled_likelihood

type Columns = dict[str, np.ndarray]

_MIN_BLOCK_LENGTH = 16


def iter_blocks(model: ModelDraws, conditioning: Conditioning | None = "smoothed") -> Iterator[Block]:
    """Yield every transition once, in blocks of bounded size. Smoothed blocks come in reverse order.

    With `conditioning=None` no recursion is run: hidden states are not weighted, and the emission of a
    latent-variable model is that of the latent process.
    """
    if conditioning:
        require_bundled_likelihood(model.spec)
    if conditioning and model.spec.indicators:
        return iter_latent_blocks(model)
    element_count = model.posterior.draw_count * len(model.spec.pairs)
    chunks = split_into_chunks(len(model.series.in_likelihood), element_count, _MIN_BLOCK_LENGTH)
    if conditioning and model.spec.dependence.is_switching:
        return _iter_hmm_blocks(model, chunks, conditioning)
    return (build_process_block(model, chunk) for chunk in chunks)


def build_process_block(
    model: ModelDraws, transitions: slice, walk_values: Mapping[str, np.ndarray] | None = None
) -> Block:
    """Return those transitions with a single weight. Their lags are filtered only if a result needs them."""
    emission = build_emission(model, transitions, walk_values)
    return Block(transitions, emission, predict=cache(partial(predict_rows, model, transitions)))


def collect_columns(blocks: Iterable[Block], transition_count: int, summarize: Callable[[Block], Columns]) -> Columns:
    """Return arrays with a row for each transition, filled with each block's summary."""
    require_transitions(transition_count)
    columns: Columns = {}
    for block in blocks:
        for name, values in summarize(block).items():
            if name not in columns:
                require_memory(
                    transition_count * values[0].nbytes,
                    f"an array of {values[0].size:,} values at each of {transition_count:,} transitions",
                    lambda _: "Use a summary such as rho_trajectory or loo, or fit with a smaller `iter_sampling`.",
                )
                columns[name] = np.empty((transition_count, *values.shape[1:]), values.dtype)
            columns[name][block.transitions] = values
    return columns


def require_transitions(transition_count: int) -> None:
    """One person of a multilevel fit may have a single row."""
    if not transition_count:
        raise DataError(
            "this result describes the rows after a person's first, and this person has none that is scored. "
            "Use summary() or random_effects for their parameters."
        )


def _iter_hmm_blocks(model: ModelDraws, chunks: list[slice], conditioning: Conditioning) -> Iterator[Block]:
    """The forward pass keeps only the probabilities at each block's start; the backward pass recomputes the rest."""
    chain = HiddenMarkovChain(model)

    def predict_block(chunk: slice, filtered: np.ndarray) -> tuple[Block, np.ndarray, np.ndarray]:
        block = build_process_block(model, chunk)
        log_density = block.state_log_density
        likelihood = compute_relative_likelihood(log_density)
        likelihood[:, ~model.series.in_likelihood[chunk]] = 1
        predicted, filtered = chain.run_forward(chunk, likelihood, filtered)
        return replace(block, weights=predicted, precomputed_log_density=log_density), likelihood, filtered

    def condition_block(block: Block, likelihood: np.ndarray, messages: np.ndarray | float = 1) -> Block:
        weights = block.weights * messages
        if conditioning in ("filtered", "smoothed"):
            weights *= likelihood
        return replace(block, weights=normalize_weights(weights))

    checkpoints = [chain.initial_probabilities]
    for chunk in chunks:
        block, likelihood, filtered = predict_block(chunk, checkpoints[-1])
        checkpoints.append(filtered)
        if conditioning in ("predicted", "filtered"):
            yield condition_block(block, likelihood)
    if conditioning in ("smoothed", "left_out"):
        message = np.ones_like(chain.initial_probabilities)
        for chunk, checkpoint in zip(chunks[::-1], checkpoints[-2::-1], strict=True):
            block, likelihood, _ = predict_block(chunk, checkpoint)
            messages, message = chain.run_backward(chunk, likelihood, message)
            yield condition_block(block, likelihood, messages)
