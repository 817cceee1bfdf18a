"""A large matrix times a vector, on all of a CPU's threads.

The BLAS that comes with torch gives such a product one thread on some processors. As a batch of
products, one for each block of rows, it gets them all.
"""

import torch
from torch import Tensor

_SMALLEST_SHARED = 2**17


def times(matrix: Tensor, vector: Tensor) -> Tensor:
    """matrix @ vector."""
    if not (rows := _shared_rows(matrix)):
        return matrix @ vector
    blocks = _blocks(matrix[:rows])
    product = torch.bmm(vector.expand(len(blocks), 1, -1), blocks.mT).flatten()
    return product if rows == len(matrix) else torch.cat([product, matrix[rows:] @ vector])


def transposed_times(matrix: Tensor, vector: Tensor) -> Tensor:
    """vector @ matrix."""
    if not (rows := _shared_rows(matrix)):
        return vector @ matrix
    product = torch.bmm(_blocks(vector[:rows])[:, None], _blocks(matrix[:rows])).sum((0, 1))
    return product if rows == len(matrix) else product.addmv_(matrix[rows:].T, vector[rows:])


def _shared_rows(matrix: Tensor) -> int:
    threads = torch.get_num_threads()
    worth_it = matrix.is_cpu and threads > 1 and matrix.numel() >= _SMALLEST_SHARED
    return len(matrix) // threads * threads if worth_it else 0


def _blocks(values: Tensor) -> Tensor:
    return torch.unflatten(values, 0, (torch.get_num_threads(), -1))
