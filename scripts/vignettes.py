"""Run the programs in vignettes/source, and write each as a Markdown page with its output and figures.

python scripts/vignettes.py [NAME ...]
"""

import base64
import io
import sys
import tempfile
import time
from pathlib import Path

import jinja2
import jupytext
import nbclient
from nbformat import NotebookNode
from PIL import Image
from traitlets.config import Config

VIGNETTES = Path(__file__).parents[1] / "vignettes"
FIGURES = VIGNETTES / "figures"

# Only stdout is kept, which leaves out progress bars. Warnings join it, without the path of their file.
PREAMBLE = rf"""
import sys, textwrap, warnings, matplotlib, pandas
sys.path.append({str(VIGNETTES.parent)!r})  # for the baselines in benchmarks/
matplotlib.rc("axes.spines", top=False, right=False)
pandas.set_option("display.width", 110, "display.max_columns", None)
warnings.showwarning = lambda text, category, *_: print(textwrap.fill(f"{{category.__name__}}: {{text}}", 110))
"""

PAGE = """\
<!-- `make vignettes` writes this page from source/{{ name }}.py. -->
{% for cell in cells %}

{% if cell.cell_type == "markdown" %}
{{ cell.source }}
{% else %}
```python
{{ cell.source.strip() }}
```
{% for output in cell.outputs %}
{% if output.output_type == "stream" and output.name == "stdout" %}

```text
{{ output.text.rstrip() }}
```
{% elif output.output_type == "display_data" %}

![{{ cell.metadata.alt }}](figures/{{ name }}-{{ cell.metadata.figure }}.png)
{% endif %}
{% endfor %}
{% endif %}
{% endfor %}
"""


def run_notebook(source: Path) -> NotebookNode:
    notebook = jupytext.read(source)
    with tempfile.TemporaryDirectory() as scratch:
        return nbclient.execute(
            notebook,
            cwd=scratch,
            kernel_name="python3",
            coalesce_streams=True,
            config=Config(KernelManager={"transport": "ipc", "ip": f"{scratch}/kernel"}),
            extra_arguments=["--IPKernelApp.code_to_run", PREAMBLE],
        )


def write_page(name: str, notebook: NotebookNode) -> None:
    """A cell that draws names its one figure and describes it: `# %% figure="path" alt="..."`."""
    for old in FIGURES.glob(f"{name}-*.png"):
        old.unlink()
    for cell in notebook.cells:
        if "figure" in cell.metadata:
            (drawn,) = (output for output in cell.outputs if output.output_type == "display_data")
            image = Image.open(io.BytesIO(base64.b64decode(drawn.data["image/png"]))).convert("RGB")
            palette = image.quantize(method=Image.Quantize.MEDIANCUT)  # the octree would tint the white
            palette.save(FIGURES / f"{name}-{cell.metadata.figure}.png", optimize=True)
    template = jinja2.Template(PAGE, trim_blocks=True, undefined=jinja2.StrictUndefined)
    (VIGNETTES / f"{name}.md").write_text(template.render(name=name, cells=notebook.cells), encoding="utf-8")


def main(names: list[str]) -> None:
    FIGURES.mkdir(exist_ok=True)
    for name in names or sorted(path.stem for path in VIGNETTES.glob("source/*.py")):
        start = time.monotonic()
        write_page(name, run_notebook(VIGNETTES / "source" / f"{name}.py"))
        print(f"vignettes/{name}.md: {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
