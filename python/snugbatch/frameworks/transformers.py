"""Any trainer of the Transformers family, training on snugbatch's batches."""

from __future__ import annotations

from functools import cache
from typing import Any

import transformers

from snugbatch import _arguments
from snugbatch._collators.packing_verdict import check_packing
from snugbatch.frameworks._versions import check_version

check_version("transformers", refuse_older=True)

from snugbatch.frameworks._trainer.hooks import Trainer  # noqa: E402
from snugbatch.frameworks._trainer.refusals import check_class  # noqa: E402

__all__ = ["Trainer", "check_packing", "with_snugbatch"]


def with_snugbatch(cls: type[Any]) -> type[Any]:
    """The subclass of a `transformers.Trainer` class that also takes ``batching``, as snugbatch's `Trainer` does.

    Raises TypeError for a class that chooses its own batches, such as TRL's ``GRPOTrainer``.
    """
    if not (isinstance(cls, type) and issubclass(cls, transformers.Trainer)):
        raise _arguments.wrong_type("cls", "transformers.Trainer or a subclass of it, not an instance", cls)
    if cls is transformers.Trainer:
        return Trainer
    return cls if issubclass(cls, Trainer) else _subclass_of(cls)  # type: ignore[arg-type]


@cache
def _subclass_of(cls: type[Any]) -> type[Any]:
    for package in {base.__module__.partition(".")[0] for base in cls.__mro__} - {"transformers"}:
        check_version(package)
    check_class(cls)
    return type(cls.__name__, (Trainer, cls), {"__doc__": Trainer.__doc__, "__module__": __name__})
