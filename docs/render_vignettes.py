"""Run vignettes as notebooks, and write each as a Markdown page with its figures. By default, all of them."""

import shutil
import sys
import tempfile
from pathlib import Path

import jupytext
from nbconvert import MarkdownExporter
from nbconvert.preprocessors import ExecutePreprocessor

PAGES = Path(__file__).resolve().with_name("vignettes")
SCRIPTS = PAGES.parents[1] / "vignettes"


def render(script: Path) -> None:
    notebook = jupytext.read(script)
    with tempfile.TemporaryDirectory() as folder:
        ExecutePreprocessor(timeout=None).preprocess(notebook, {"metadata": {"path": folder}})
    for cell in notebook.cells:
        if cell.cell_type == "code":  # notices and warnings would name this machine's folders
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    resources = {"unique_key": "figure", "output_files_dir": script.stem}
    page, resources = MarkdownExporter().from_notebook_node(notebook, resources)

    shutil.rmtree(PAGES / script.stem, ignore_errors=True)
    (PAGES / script.stem).mkdir(parents=True)
    for name, content in resources["outputs"].items():
        (PAGES / name).write_bytes(content)
    source = f"*`make vignettes` makes this page from [{script.name}](../../vignettes/{script.name}).*"
    (PAGES / f"{script.stem}.md").write_text(f"{page.strip()}\n\n{source}\n", encoding="utf-8")


if __name__ == "__main__":
    for each in [Path(name) for name in sys.argv[1:]] or sorted(SCRIPTS.glob("*.py")):
        print(each.name, flush=True)
        render(each)
