"""A substitute for Stan's sampler, so that the pipeline runs on any program with no compile."""

from pathlib import Path

import numpy as np

from dcvar.backend import sample
from dcvar.backend.programs import get_program_path
from dcvar.backend.syntax import parse_program

OUTPUT_BLOCKS = ("parameters", "transformed parameters", "generated quantities")


class SamplerCalled(Exception):
    """Its argument is the name of the program."""


def draw_noise(program, data, config):
    """Return independent draws near 0.2 for every variable that the program declares, in its declared shape."""
    blocks = parse_program(Path(config.stan_file or get_program_path(program)))
    rng, sample_shape = np.random.default_rng(config.seed), (config.chains, config.iter_sampling // config.thin)
    draws = {}
    for statement in (statement for block in OUTPUT_BLOCKS for statement in blocks.get(block, ())):
        for name in statement.declared_names:
            shape = eval(f"[{statement.declared_sizes}]".replace("%/%", "//"), dict(data))
            if all(shape):
                draws[name] = rng.uniform(0.15, 0.25, (*sample_shape, *shape))
    stats = {name: rng.random(sample_shape) for name in ("lp", "acceptance_rate", "energy")}
    stats |= {"diverging": np.zeros(sample_shape, bool), "tree_depth": np.ones(sample_shape, int)}
    return sample.SamplerOutput(draws, stats, config.seed, "0.0.0")


def substitute_sampler(monkeypatch):
    monkeypatch.setattr(sample, "sample_posterior", draw_noise)


def forbid_sampler(monkeypatch):
    """Make a call of the sampler, which would first compile its program, raise `SamplerCalled`."""

    def raise_sampler_called(program, data, config):
        raise SamplerCalled(program)

    monkeypatch.setattr(sample, "sample_posterior", raise_sampler_called)
