"""The committed vignettes match their current sources."""

import re

import pytest
from support.cases import ROOT

SOURCES = sorted(ROOT.glob("vignettes/source/*.py"))


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_a_page_has_every_cell_of_its_source_and_every_figure_that_it_shows(source):
    page = (ROOT / "vignettes" / f"{source.stem}.md").read_text(encoding="utf-8")
    cells = re.findall(r"^# %%(.*?)\n(.*?)(?=^# %%|\Z)", source.read_text(encoding="utf-8"), re.M | re.S)
    figures = re.findall(r"\]\((figures/.*?)\)", page)
    assert cells
    assert len(figures) == sum("figure=" in header for header, _ in cells)
    assert all((ROOT / "vignettes" / figure).is_file() for figure in figures)
    for header, cell in cells:
        text = re.sub(r"^# ?", "", cell, flags=re.M) if "[markdown]" in header else cell
        assert text.strip() in page, "run `make vignettes`"
