"""Compare a user's Stan program with the bundled one that it replaces.

LOO, predictions and forecasts evaluate the bundled model in NumPy, so they hold only if the edits leave its
likelihood alone. The proof is conservative. The priors are removed from both programs, and what remains must be
identical. A term that the user added counts as a prior if it reads nothing but constant parameters,
hyperparameters and literals, since it then depends on neither the observations nor the latent processes.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from itertools import zip_longest
from pathlib import Path

from dcvar.backend.programs import get_program_path
from dcvar.backend.syntax import Program, Statement, iter_statements, parse_program
from dcvar.errors import DataError
from dcvar.model.spec import CustomProgram

_DENSITY_BLOCKS = ("parameters", "transformed parameters", "model")
_COMPARED_BLOCKS = ("data", "transformed data", *_DENSITY_BLOCKS)
_OUTPUT_BLOCKS = ("parameters", "transformed parameters", "generated quantities")
# The left sides of the `~` statements that are priors. The others are the likelihood, or a random walk's steps,
# which forecasts continue.
_PRIOR_VARIATES = frozenset(
    {"mu", "mu_distinct", "Phi", "phi_distinct", "phi_initial", "mean_effects", "step_sd", "effect_sd"}
    | {"z", "z_initial", "beta", "A", "copula_nu", "fold_logits"}
    | {"sigma", "sigma_1", "sigma_2", "sigma_initial", "scale", "initial_scale", "m", "omega", "shape", "delta", "nu"}
    | {"persistence", "reaction", "spillover", "leverage"}
    | {"spacing", "predictor_effects"}
    | {"loading", "intercept", "log_error_excess", "start_log_sd", "start_z"}
)
# Data that describe the model and not the observations.
_MODEL_DATA = frozenset(
    {"K", "family", "walk_count", "covariate_count", "mean_covariate_count", "indicator_count"}
    | {"spacing_count", "predictor_effect_count"}
)
_DISTRIBUTION_SUFFIXES = ("_lpdf", "_lpmf", "_lcdf", "_lccdf", "_cdf")


@dataclass(frozen=True)
class ProgramEdits:
    custom_program: CustomProgram
    added_variables: tuple[str, ...]  # the parameters, transformed parameters and generated quantities


def inspect_edits(program: str, stan_file: str | Path) -> ProgramEdits:
    """Compare `stan_file` with the bundled `program`; raise a DataError if its draws could not be converted."""
    bundled = _parse_bundled_program(program)
    edited = parse_program(Path(stan_file).expanduser().absolute())
    _validate_filter(edited, program)
    _validate_outputs(bundled, edited, program)
    change = _find_function_change(bundled, edited) or _LikelihoodComparison(bundled, edited).find_change()
    has_other_density = any(bundled.get(block) != edited.get(block) for block in _DENSITY_BLOCKS)
    bundled_outputs = _get_outputs(bundled)
    return ProgramEdits(
        CustomProgram(has_bundled_priors=not (change or has_other_density), likelihood_change=change),
        tuple(name for name in _get_outputs(edited) if name not in bundled_outputs),
    )


@cache
def _parse_bundled_program(program: str) -> Program:
    return parse_program(get_program_path(program))


def _list_statements(program: Program, blocks: Iterable[str]) -> list[Statement]:
    return [statement for block in blocks for statement in iter_statements(program.get(block, ()))]


def _get_declared_names(program: Program, blocks: Iterable[str]) -> set[str]:
    return {name for statement in _list_statements(program, blocks) for name in statement.declared_names}


def _get_tokens(statements: Iterable[Statement]) -> set[str]:
    return {token for statement in statements for token in statement.tokens}


def _get_outputs(program: Program) -> dict[str, Statement]:
    """Return the declaration of each variable that Stan writes."""
    statements = (statement for block in _OUTPUT_BLOCKS for statement in program.get(block, ()))
    return {name: statement for statement in statements for name in statement.declared_names}


def _validate_filter(edited: Program, program: str) -> None:
    """Refuse a copy of a program for exactly observed lags, where the data need the state-space program."""
    if program.startswith("state_space") and "layer_size" not in _get_declared_names(edited, ["data"]):
        raise DataError(
            "`stan_file` has no filter for latent lags, which this call needs for its gaps, first rows or partial "
            "rows, or for an ordinal or censored variable or a time-varying mean. To keep the file, pass "
            'gaps="break", which fits only adjacent rows, with measurement="continuous" and tv_mu=False. Otherwise '
            f"start from a copy of the state-space program {get_program_path(program)}."
        )


def _validate_outputs(bundled: Program, edited: Program, program: str) -> None:
    edited_outputs = _get_outputs(edited)
    transform_inputs = _get_tokens(_list_statements(bundled, ["transformed parameters"]))
    for name, declaration in _get_outputs(bundled).items():
        if name.endswith("_raw") and name in transform_inputs:  # only its transform is read
            continue
        expected = f"`{name}[{declaration.declared_sizes}]`" if declaration.declared_sizes else f"the scalar `{name}`"
        if name not in edited_outputs:
            problem = "does not declare it"
        elif edited_outputs[name].declared_sizes != declaration.declared_sizes:
            problem = f"declares it as `{edited_outputs[name]}`"
        else:
            continue
        raise DataError(
            f"this fit is built from the draws of {expected}, and `stan_file` {problem}. Declare it with those "
            "sizes as a parameter, a transformed parameter or a generated quantity. The options and the data of "
            f"this call select the program {get_program_path(program)}, so start from a copy of that file."
        )


def _find_function_change(bundled: Program, edited: Program) -> str | None:
    bundled_functions, edited_functions = bundled.get("functions", ()), edited.get("functions", ())
    for function in bundled_functions:
        if function not in edited_functions:
            return f"it changes or omits the function `{_get_function_name(function)}`"
    used_names = set(map(_remove_distribution_suffix, _get_tokens(_list_statements(bundled, bundled))))
    for function in edited_functions:
        name = _get_function_name(function)
        if function not in bundled_functions and _remove_distribution_suffix(name) in used_names:
            return f"it overloads the function `{name}`"
    return None


def _get_function_name(function: Statement) -> str:
    """The name precedes the first parenthesis that does not belong to a tuple type."""
    pairs = zip(function.tokens, function.tokens[1:], strict=False)
    return next(token for token, following in pairs if following == "(" and token != "tuple")


def _remove_distribution_suffix(name: str) -> str:
    return name.rpartition("_")[0] if name.endswith(_DISTRIBUTION_SUFFIXES) else name


def _is_density_term(statement: Statement) -> bool:
    return "~" in statement.tokens or statement.tokens[:2] in (("target", "+="), ("jacobian", "+="))


def _has_side_effects(statement: Statement) -> bool:
    """Whether the statement calls a function that reads or changes the log density."""
    return "target" in statement.tokens[1:] or any(token.endswith(("_lp", "_jacobian")) for token in statement.tokens)


class _LikelihoodComparison:
    """Removes the priors, and whatever serves only them, from two programs."""

    def __init__(self, bundled: Program, edited: Program) -> None:
        self._bundled, self._edited = bundled, edited
        self._hyperparameters = {name for name in _get_declared_names(bundled, ["data"]) if name.startswith("prior_")}
        statements = _list_statements(bundled, _COMPARED_BLOCKS)
        self._bundled_priors = set(filter(self._is_bundled_prior, statements))
        self._likelihood_statements = set(statements) - self._bundled_priors
        self._bundled_headers = {statement.tokens for statement in statements if statement.bodies}

        bundled_names = _get_declared_names(bundled, _COMPARED_BLOCKS)
        self._added_names = _get_declared_names(edited, _COMPARED_BLOCKS) - bundled_names
        constant_parameters = {name for name in _get_outputs(bundled) if not name.endswith(("_raw", "_average"))}
        readable_names = constant_parameters | _get_tokens(self._bundled_priors) | self._hyperparameters | _MODEL_DATA
        # The variables that may depend on the observations or on a latent process.
        self._restricted_names = bundled_names - readable_names
        self._restricted_names |= _get_declared_names(edited, ["data"]) - bundled_names
        added_statements = set(_list_statements(edited, ["transformed data"])) - self._likelihood_statements
        if _get_tokens(added_statements) & self._restricted_names:
            self._restricted_names |= _get_declared_names(edited, ["transformed data"]) - bundled_names

    def find_change(self) -> str | None:
        """Describe the first difference that is not a prior, if there is one."""
        for block in _COMPARED_BLOCKS:
            is_removable = self._is_added_data if block.endswith("data") else self._is_prior
            expected, actual = (
                self._remove_statements(self._get_block(program, block), is_removable)
                for program in (self._bundled, self._edited)
            )
            if expected != actual:
                return _describe_difference(block, expected, actual)
        return None

    def _get_block(self, program: Program, block: str) -> tuple[Statement, ...]:
        """A bound on a constant parameter truncates its prior, and an offset leaves the posterior as it is."""
        statements = program.get(block, ())
        if block != "parameters":
            return statements
        bundled_declarations = _get_outputs(self._bundled)
        return tuple(
            statement.remove_constraints()
            if statement in bundled_declarations.values() or self._reads_only_parameters(statement)
            else statement
            for statement in statements
        )

    def _remove_statements(
        self, statements: Iterable[Statement], is_removable: Callable[[Statement], bool]
    ) -> tuple[Statement, ...]:
        remaining = []
        for statement in statements:
            if not statement.bodies:
                if not is_removable(statement):
                    remaining.append(statement)
                continue
            bodies = tuple(self._remove_statements(body, is_removable) for body in statement.bodies)
            has_harmless_header = statement.tokens in self._bundled_headers or self._reads_only_parameters(statement)
            if any(bodies) or not has_harmless_header:
                remaining.append(replace(statement, bodies=bodies))
        return tuple(remaining)

    def _is_bundled_prior(self, statement: Statement) -> bool:
        if "~" in statement.tokens:
            variate = statement.tokens[2] if statement.tokens[0] == "to_vector" else statement.tokens[0]
            return variate in _PRIOR_VARIATES
        return _is_density_term(statement) and not self._hyperparameters.isdisjoint(statement.tokens)

    def _is_added_data(self, statement: Statement) -> bool:
        """In a data block: whether the statement sets only new variables, or declares a hyperparameter."""
        return self._sets_only(statement, self._added_names | self._hyperparameters)

    def _is_prior(self, statement: Statement) -> bool:
        """Whether the statement is a prior, computes a new variable for one, or only prints."""
        if statement in self._likelihood_statements:
            return False
        if statement.tokens[0] == "print":
            return not _has_side_effects(statement)
        is_candidate = _is_density_term(statement) or self._sets_only(statement, self._added_names)
        return is_candidate and self._reads_only_parameters(statement)

    def _sets_only(self, statement: Statement, names: set[str]) -> bool:
        return names.issuperset(statement.declared_names or statement.tokens[:1])

    def _reads_only_parameters(self, statement: Statement) -> bool:
        return self._restricted_names.isdisjoint(statement.tokens) and not _has_side_effects(statement)


def _describe_difference(block: str, expected: Iterable[Statement], actual: Iterable[Statement]) -> str:
    pairs = zip_longest(iter_statements(expected), iter_statements(actual))
    for expected_statement, actual_statement in pairs:
        if actual_statement is None:
            return f"its {block} block omits `{expected_statement}`"
        if expected_statement is None:
            return f"its {block} block adds `{actual_statement}`"
        if expected_statement.tokens != actual_statement.tokens:
            return f"its {block} block has `{actual_statement}` where the bundled one has `{expected_statement}`"
    return f"its {block} block nests its statements differently"
