"""A Stan program as a tree of statements, free of its includes, comments and layout."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from dcvar.backend.compile import run_stanc
from dcvar.backend.toolchain import find_cmdstan

type Tokens = tuple[str, ...]
type Program = dict[str, tuple[Statement, ...]]  # by block name, such as "transformed parameters"

# In stanc's canonical form every body has braces, and only the brace that opens a body ends its line.
_CANONICAL_FLAGS = ("--auto-format", "--canonicalize=includes,strip-comments,braces,parentheses")
_OPEN_BODY = "{\n"
_TOKEN = re.compile(r'\{\n|"[^"]*"|\w+|\.?[-+*/<>=!]=|\S')
_NESTING = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_TYPE = re.compile(
    r"int|real|complex|array|tuple|simplex|(positive_)?ordered|cholesky_factor_(corr|cov)"
    r"|(complex_)?(row_)?vector|(unit|sum_to_zero)_vector"
    r"|((complex|corr|cov|sum_to_zero|row_stochastic|column_stochastic)_)?matrix"
)


@dataclass(frozen=True)
class Statement:
    """A simple statement, or the header of a compound one. An `if` has the headers and bodies of its `else` too."""

    tokens: Tokens
    bodies: tuple[tuple[Statement, ...], ...] = ()

    @property
    def declared_names(self) -> list[str]:
        """The variables that this statement declares, if it is a declaration."""
        if self.bodies or not _TYPE.fullmatch(self.tokens[0]):
            return []
        outer = [token for token, depth in _pair_with_depth(self.remove_constraints().tokens) if depth == 0]
        declarators = " ".join(outer).split(",")
        return [next(word for word in part.split() if not _TYPE.fullmatch(word)) for part in declarators]

    @property
    def declared_sizes(self) -> str:
        """The sizes in a declaration, such as "K,2" for both `array[K] vector[2]` and `matrix[K, 2]`."""
        first_name = self.declared_names[0]
        type_tokens = takewhile(lambda token: token != first_name, self.remove_constraints().tokens)
        nested = "".join(token for token, depth in _pair_with_depth(type_tokens) if depth)
        return nested.replace("][", ",")[1:-1]

    def remove_constraints(self) -> Statement:
        """Return a declaration without its `<lower=...>` or `<offset=...>`."""
        kept: list[str] = []
        is_in_constraint = False
        for token, depth in _pair_with_depth(self.tokens):
            if is_in_constraint:
                is_in_constraint = token != ">" or depth > 0
            elif token == "<" and depth == 0 and _TYPE.fullmatch(kept[-1]):
                is_in_constraint = True
            else:
                kept.append(token)
        return Statement(tuple(kept), self.bodies)

    def __str__(self) -> str:
        return re.sub(r"(?<=[(\[.]) | (?=[)\],;.])|(?<=\w) (?=[(\[])", "", " ".join(self.tokens))


def parse_program(source: Path) -> Program:
    """Return the blocks of a Stan file. stanc raises a StanError for an invalid one."""
    tokens = _TOKEN.findall(run_stanc(find_cmdstan(), source, _CANONICAL_FLAGS))
    return {" ".join(block.tokens): block.bodies[0] for block in _parse_body(iter(tokens))}


def iter_statements(statements: Iterable[Statement]) -> Iterator[Statement]:
    """Yield every statement at any depth, each before those in its bodies."""
    for statement in statements:
        yield statement
        for body in statement.bodies:
            yield from iter_statements(body)


def _parse_body(tokens: Iterator[str]) -> tuple[Statement, ...]:
    """Consume `tokens` through the brace that closes the current body."""
    statements: list[Statement] = []
    pending: list[str] = []
    for token in tokens:
        if token == "}" and not pending:  # within a statement, it would close an array expression
            break
        if token == _OPEN_BODY:
            statement = Statement(tuple(pending), (_parse_body(tokens),))
            if pending[:1] == ["else"]:
                previous = statements.pop()
                statement = Statement(previous.tokens + statement.tokens, previous.bodies + statement.bodies)
        elif token == ";":
            statement = Statement((*pending, token))
        else:
            pending.append(token)
            continue
        statements.append(statement)
        pending = []
    return tuple(statements)


def _pair_with_depth(tokens: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Yield each token with the number of brackets around it. A bracket counts as inside itself."""
    depth = 0
    for token in tokens:
        change = _NESTING.get(token, 0)
        yield token, depth + max(change, 0)
        depth += change
