"""Points of a Stan program's parameters, for tests of its density."""

import numpy as np

from dcvar.backend.sample import sample_posterior
from dcvar.sampling import build_sampler_config
from support.stanc import get_declared_names

STEP = 1e-5  # of the finite differences


def draw_points(problem):
    """Two points of the program's parameters, from a short run."""
    settings = {"chains": 1, "iter_warmup": 60, "iter_sampling": 3, "seed": 1, "show_progress": False}
    draws = sample_posterior(
        problem.program, problem.data, build_sampler_config(problem.parameterization, settings)
    ).draws
    names = [name for name in get_declared_names(problem.program, "parameters") if name in draws]
    points = [{name: draws[name][0, index] for name in names} for index in (0, 2)]
    for point in points:
        if "A" in point:  # Stan's output is rounded
            point["A"] = point["A"] / point["A"].sum(axis=1, keepdims=True)
    return points


def perturb_point(point):
    """The point after a step up, and after a step down, in each coordinate but the simplexes."""
    for name in [name for name in point if name != "A"]:
        for index in np.ndindex(point[name].shape):
            for step in (STEP, -STEP):
                values = np.array(point[name])
                values[index] += step
                yield point | {name: values}
