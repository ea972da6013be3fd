"""A model's Stan program, data and conversion of draws, without sampling."""

from dataclasses import dataclass
from functools import cached_property
from unittest import mock

import numpy as np
import pytest
from cmdstanpy import CmdStanModel

from dcvar.backend.compile import build_program
from dcvar.backend.sample import evaluate_log_density
from dcvar.inference.blocks import iter_blocks
from dcvar.model.posterior import ModelDraws
from dcvar.parameterization.base import Parameterization
from dcvar.parameterization.registry import select_stan_model


@dataclass(frozen=True)
class StanProblem:
    program: str
    parameterization: Parameterization

    @property
    def spec(self):
        return self.parameterization.spec

    @property
    def series(self):
        return self.parameterization.estimates.series

    @cached_property
    def data(self):
        return self.parameterization.build_stan_data()

    def evaluate_log_density(self, point, *, jacobian=False, **changed_data):
        """The value and the gradient at a `point` of the program's parameters."""
        nonempty = {name: values for name, values in point.items() if np.size(values)}
        return evaluate_log_density(self.program, self.data | changed_data, nonempty, jacobian=jacobian)

    def convert_draws(self, draws):
        """The model at Stan's output, each variable as (*shape, draw)."""
        posterior = self.parameterization.convert_draws(draws, np.random.default_rng(0))
        return ModelDraws(self.spec, self.series, posterior)

    def compute_stan_output(self, points, passed_through, output_directory):
        """What Stan writes at each point, to 17 digits.

        Stan does not transform the parameter `passed_through`, so points that differ only in it share a run.
        """
        keys = [
            np.concatenate([np.ravel(x) for name, x in point.items() if name != passed_through]) for point in points
        ]
        _, distinct_indices, run_indices = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        # cmdstanpy would write a Python tuple as a Stan tuple.
        data = {name: list(value) if isinstance(value, tuple) else value for name, value in self.data.items()}
        run = CmdStanModel(exe_file=build_program(self.program)).sample(
            data,
            chains=len(distinct_indices),
            parallel_chains=1,
            inits=[{name: x for name, x in points[index].items() if np.size(x)} for index in distinct_indices],
            fixed_param=True,
            adapt_engaged=False,
            iter_sampling=1,
            sig_figs=17,
            show_progress=False,
            output_dir=output_directory,
        )
        output = {name: np.moveaxis(values[run_indices], 0, -1) for name, values in run.stan_variables().items()}
        if passed_through in points[0]:
            output[passed_through] = np.stack([point[passed_through] for point in points], axis=-1)
        return {name: values for name, values in output.items() if values.size}


class SamplingReachedError(Exception):
    """Stops a fitter where it would sample."""


def build_problem(spec, estimates):
    stan_model = select_stan_model(spec)
    return StanProblem(stan_model.program, stan_model.parameterization(spec, estimates))


def capture_problem(fitter, *arguments, **options):
    """What `fitter` would sample. By default the innovations are Gaussian, with constant scales."""
    stop = mock.patch("dcvar.pipeline.sample_model", side_effect=SamplingReachedError)
    with stop as sample_model, pytest.raises(SamplingReachedError):
        fitter(*arguments, **{"tv_sigma": False, "margins": "normal", "copula": "gaussian"} | options)
    spec, estimates, _ = sample_model.call_args.args
    return build_problem(spec, estimates)


def compute_numpy_log_likelihood(model):
    """The log likelihood of a model's only draw, on the standardised scale."""
    blocks = iter_blocks(model, "predicted")
    return sum(block.compute_log_density()[model.series.in_likelihood[block.transitions]].sum() for block in blocks)


def list_cases(cases, slow_cases):
    """pytest's parameters for two dictionaries from a case's name to its arguments."""
    return [
        *(pytest.param(*case, id=name) for name, case in cases.items()),
        *(pytest.param(*case, id=name, marks=pytest.mark.slow) for name, case in slow_cases.items()),
    ]
