"""The code of the manual's pages on frameworks, so that what is documented is what is tested."""

import re
import sys
import types
from pathlib import Path

DOCS = Path(__file__).resolve().parents[3] / "docs"
manual = sys.modules["frameworks_page"] = types.ModuleType("frameworks_page")


def source_of(page, wanted):
    text, source = (DOCS / page).read_text(encoding="utf-8"), ""
    for block in re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if wanted(block[1]):
            # Padded, so that a traceback shows the page's lines.
            source += "\n" * (text.count("\n", 0, block.start(1)) - source.count("\n")) + block[1]
    return source


def load(page, wanted=lambda code: True):
    """Adds a page's definitions to `manual`."""
    exec(compile(source_of(page, wanted), str(DOCS / page), "exec"), vars(manual))


load("frameworks.md")
# Sentence Transformers needs Transformers 5, so its own tests load its recipe.
load("trainers.md", lambda code: "sentence_transformers" not in code)
