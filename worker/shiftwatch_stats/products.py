"""A large matrix times one vector, on all of a CPU's threads.

The BLAS that comes with torch gives such a product one thread on some processors. As a batch of
products, one for each block of rows, it gets them all.
"""

import torch
from torch import Tensor

_SMALLEST_SHARED = 2**17


class Shared:
    """A matrix cut into blocks of rows. Vectors are rows: (1, length)."""

    def __init__(self, matrix: Tensor) -> None:
        large = matrix.is_cpu and matrix.numel() >= _SMALLEST_SHARED
        self._count = min(torch.get_num_threads(), len(matrix)) if large else 1
        self._rows = len(matrix) // self._count * self._count
        self._rest = matrix[self._rows :] if self._rows < len(matrix) else None
        self._blocks = matrix
        if self._count > 1:
            self._blocks = torch.unflatten(matrix[: self._rows], 0, (self._count, -1))
        self._transposed = self._blocks.mT

    def times(self, vector: Tensor) -> Tensor:
        """vector @ matrix.T."""
        if self._count == 1:
            return torch.mm(vector, self._transposed)
        product = torch.bmm(vector.expand(self._count, 1, -1), self._transposed).view(1, -1)
        return product if self._rest is None else torch.cat([product, vector @ self._rest.T], 1)

    def transposed_times(self, vector: Tensor) -> Tensor:
        """vector @ matrix."""
        if self._count == 1:
            return torch.mm(vector, self._blocks)
        head = vector if self._rest is None else vector[:, : self._rows]
        product = torch.bmm(head.view(self._count, 1, -1), self._blocks).sum(0)
        if self._rest is not None:
            product.addmm_(vector[:, self._rows :], self._rest)
        return product
