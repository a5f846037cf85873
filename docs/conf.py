"""The manual's settings. Build it with: sphinx-build -W docs build/manual"""

import logging
import os
import re
import shutil
from importlib.metadata import version as installed
from pathlib import Path

from jupyter_client import KernelManager
from sphinx.application import Sphinx

HERE = Path(__file__).parent

project = "amrstats"
author = "The amrstats contributors"
release = installed("amrstats")

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["conf.py", "benchmarks/*"]
myst_heading_anchors = 3

default_role = "code"
smartquotes_action = "D"  # Dashes only: docstrings quote text that readers will type.
autodoc_typehints = "none"
autodoc_member_order = "bysource"
# Several attributes may share a line, as parameters do.
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False

# Furo uses the reader's own fonts, so the manual loads nothing from the internet.
html_theme = "furo"
html_title = f"amrstats {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["static"]
html_css_files = ["manual.css"]

nb_custom_formats = {".py": ["jupytext.reads", {"fmt": "py:percent"}]}
nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_timeout = 600
nb_execution_show_tb = True
nb_merge_streams = True
# For the vignettes' kernels: a warning names no temporary file, and a numerical one is a fault.
os.environ["IPYKERNEL_CELL_NAME"] = "cell"
os.environ["PYTHONWARNINGS"] = "error::RuntimeWarning"
# Kernels warn of an unencrypted connection, and myst-nb has no setting for this.
KernelManager.transport_encryption.default_value = "auto"
# Otherwise the theme's colour schemes turn on every library's INFO messages.
logging.basicConfig(level=logging.WARNING)

for generated in "api", "vignettes":
    shutil.rmtree(HERE / generated, ignore_errors=True)
# Sphinx reads only what is under docs/.
shutil.copytree(
    HERE.parent / "vignettes", HERE / "vignettes", ignore=shutil.ignore_patterns("[._]*")
)


def section(path: Path) -> str:
    """A file of benchmarks/, with its headings a level down and its links as from docs/."""
    text = re.sub(r"(?m)^#", "##", path.read_text(encoding="utf-8"))
    text = re.sub(r"\]\((?=[\w-]+\.md)", "](benchmarks/", text).replace("](../", "](")
    return f"\n(benchmarks-{path.stem})=\n{text}"


def one_benchmark_page(app: Sphinx, page: str, source: list[str]) -> None:
    """Join the files in benchmarks/ into one page, and send links to their sections of it."""
    if page == "benchmarks":
        for path in sorted(HERE.glob("benchmarks/*.md"), key=lambda p: (p.stem != "speed", p)):
            source[0] += section(path)
    source[0] = re.sub(
        r"\]\((?:\.\./)?benchmarks/([\w-]+)\.md[^)]*\)", r"](#benchmarks-\1)", source[0]
    )


def setup(app: Sphinx) -> None:
    app.connect("source-read", one_benchmark_page)
