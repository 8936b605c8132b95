"""Makes models of a real size quick enough in half precision, on a CPU that has no instructions for it."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

PRODUCTS = (torch.ops.aten.mm.default, torch.ops.aten.addmm.default, torch.ops.aten.bmm.default)


class ProductsAsOnGpu(TorchDispatchMode):
    """Multiplies half-precision matrices with sums in float32, and rounds the result."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function in PRODUCTS and {each.dtype for each in args} in ({torch.float16}, {torch.bfloat16}):
            return function(*(each.float() for each in args), **kwargs or {}).to(args[0].dtype)
        return function(*args, **kwargs or {})
