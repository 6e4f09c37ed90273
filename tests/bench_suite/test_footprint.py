import numpy as np
import torch

from bench_suite.footprint import held_bytes


def test_memory_that_several_objects_view_counts_once():
    tensor, array = torch.zeros(100), np.zeros(50)
    assert held_bytes({"views": [tensor[:10], tensor, tensor.numpy(), array[::2]], "packed": bytes(7)}) == 807
