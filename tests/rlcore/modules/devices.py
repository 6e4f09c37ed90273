"""Catching, without a GPU, the mix-ups of devices that a GPU would refuse."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

DEVICES = ["meta", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


class OneDevice(TorchDispatchMode):
    """Fails an operation, other than a copy, on tensors of two devices. Meta tensors alone let many through."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        devices = {leaf.device.type for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)}
        assert len(devices) < 2 or "copy" in operation.__name__, f"{operation} is given tensors on {devices}"
        return operation(*args, **kwargs or {})
