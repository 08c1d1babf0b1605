"""Sphinx's settings. `make docs` builds the site into build/site, and fails on any warning."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from mstensor import __version__

project = "mstensor"
release = __version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_copybutton",
    "tools.python_reference",
]

myst_heading_anchors = 4
default_role = "code"  # Docstrings mark code with single backticks, as Markdown does.
add_module_names = False
autodoc_member_order = "groupwise"
autodoc_typehints = "none"  # tools/python_reference.py shows them as the source spells them.
autosummary_generate = False
python_maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"mstensor {release}"
html_extra_path = ["../build/docs"]  # Gradle writes the Javadoc there.
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_copyright = False
html_show_sphinx = False
html_copy_source = False
