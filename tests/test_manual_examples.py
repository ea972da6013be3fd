"""The examples in the README and the manual run."""

import re

import pytest
from support.cases import ROOT
from support.scripts import run_python

PAGES = [
    "checking",
    "copula-models",
    "copulas",
    "data",
    "margins",
    "multilevel",
    "networks",
    "plots",
    "prediction",
    "ratings",
    "results",
    "risk",
    "saving",
    "sem",
    "studies",
]


@pytest.mark.parametrize(
    "page", ["README.md", *(pytest.param(f"docs/{page}.md", marks=pytest.mark.slow) for page in PAGES)]
)
def test_the_examples_of_a_page_run_in_order(page, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    run_python("\n".join(examples), tmp_path)
