"""The code of the manual's pages on frameworks, so that what is documented is what is tested."""

import re
import sys
import types
from pathlib import Path

DOCS = Path(__file__).resolve().parents[3] / "docs"


def _load(*pages):
    module = sys.modules["frameworks_page"] = types.ModuleType("frameworks_page")
    for page in pages:
        text, source = page.read_text(encoding="utf-8"), ""
        for block in re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
            # Padded, so that a traceback shows the page's lines.
            source += "\n" * (text.count("\n", 0, block.start(1)) - source.count("\n")) + block[1]
        exec(compile(source, str(page), "exec"), vars(module))
    return module


manual = _load(DOCS / "frameworks.md", DOCS / "trainers.md")
