"""The recipes for frameworks from release 0.2's manual. Programs that follow them must keep working."""

import re
import sys
import types
from pathlib import Path

PAGES = Path(__file__).with_name("manual_0_2")
manual = sys.modules["frameworks_page"] = types.ModuleType("frameworks_page")


def source_of(page, wanted):
    text, source = (PAGES / page).read_text(encoding="utf-8"), ""
    for block in re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if wanted(block[1]):
            # Padded, so that a traceback shows the page's lines.
            source += "\n" * (text.count("\n", 0, block.start(1)) - source.count("\n")) + block[1]
    return source


def load(page, wanted=lambda code: True):
    """Adds a page's definitions to `manual`."""
    exec(compile(source_of(page, wanted), str(PAGES / page), "exec"), vars(manual))


load("frameworks.txt")
# Sentence Transformers needs Transformers 5, so its own tests load its recipe.
load("trainers.txt", lambda code: "sentence_transformers" not in code)
