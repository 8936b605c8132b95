"""Makes a docstring's ``>>>`` example a block of code, where Markdown would see a quotation."""

import re
from typing import Any

import griffe


class FenceExamples(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", obj.docstring.value, flags=re.M)
