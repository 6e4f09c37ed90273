"""Keeping what follows a network in full precision."""

import torch
from torch import Tensor


def widened(values: Tensor) -> Tensor:
    """Half precision, as autocast gives it, as float32. bfloat16 cannot tell 200 from 200.4."""
    return values.float() if values.dtype in (torch.bfloat16, torch.float16) else values
