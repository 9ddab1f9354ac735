"""Makes PyTorch's operators launch kernels on the mock card, whatever device their tensors are on.

Each operator has a kernel of its own, whose grid follows the size of its tensors, and whose time is
made up from their bytes. A test must put this file among installed packages, as it stands for
PyTorch's own code.
"""

import functools

import mock_program
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

BYTES_A_MICROSECOND = 2_500_000


@functools.cache
def _kernel(name):
    return mock_program.load("float", name=name)


class MockCard(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        mock_program.start()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        name = operator.overloadpacket.__name__
        if name == "_safe_softmax":  # On a card, this has no kernel of its own.
            with self:
                return torch.ops.aten._softmax(*args[:2], False)
        result = operator(*args, **kwargs or {})
        tensors = [t for t in tree_leaves((args, result)) if isinstance(t, torch.Tensor)]
        if tensors and not (operator.is_view or "empty" in name or name == "_unsafe_view"):
            size = sum(tensor.numel() * tensor.element_size() for tensor in tensors)
            time = 2 + size // BYTES_A_MICROSECOND
            mock_program.launch(_kernel(name), 1 + size // 4096, time)
        return result


def synchronize():
    mock_program.cuda.cuCtxSynchronize()
