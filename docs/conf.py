"""Sphinx settings. The source directory is the repository's root, so relative links also work outside the site."""

project = html_title = "dcvar"
root_doc = "docs/index"
include_patterns = ["README.md", "docs/**.md", "vignettes/*.md"]
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.mathjax",
    "sphinx.ext.napoleon",
    "sphinx-mathjax-offline",
    "sphinx_copybutton",
]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # "--headers" and "auto" are typed as they stand

default_role = "code"  # docstrings put code between single backticks
napoleon_google_docstring = False  # the docstrings are numpydoc
napoleon_use_ivar = True  # a property that is also listed under Attributes gets one index entry
napoleon_use_rtype = False
autodoc_typehints = "none"
autodoc_member_order = "groupwise"
autodoc_default_options = {"members": True}
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_show_copyright = html_copy_source = False
html_extra_path = ["site/index.html"]
html_static_path = ["site/style.css"]
html_css_files = ["style.css"]
copybutton_selector = "div:not(.highlight-text) > div.highlight pre"
