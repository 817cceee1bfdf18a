"""The centres whose kernels span all the others', by pivoted Cholesky."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.linalg import lapack
from torch import Tensor

from shiftwatch_stats.device import empty

# A centre whose kernel the others give to within this squared norm adds nothing.
_SPANNED = 5e-9
_AT_ONCE, _CANDIDATES = 1024, 384
# A pivot may be this much smaller than the largest that is left among the other centres.
_SLACK = 0.1


def spanning(kernel: Callable[[Tensor], Tensor], centres: Tensor) -> tuple[Tensor, Tensor]:
    """Their indices, and the factor of their K_MM. `kernel` gives some points' rows of it.

    LAPACK pivots on the CPU, one centre at a time. So of many centres it sees only the likeliest
    few in each round, and the device brings all the others up to date by matrix products.
    """
    count = len(centres)
    lower, columns = (empty((count, count), centres.dtype, centres.device) for _ in range(2))
    left, rank, kept = centres.new_ones(count), 0, []
    while len(candidates := _likeliest(left)):
        rows, known = kernel(centres[candidates]), columns[:rank, candidates]
        among = rows[:, candidates].addmm_(known.T, known, alpha=-1)
        others = float(left.index_fill(0, candidates, 0).max())
        # The running sums can promise a pivot that rounding has not left.
        left[candidates] = among.diagonal()
        if among.diagonal().max() <= _SPANNED:
            continue
        chosen, corner = _pivoted(among, max(_SPANNED, _SLACK * others))
        before, new = slice(rank), slice(rank, rank := rank + len(chosen))
        lower[new, before], lower[new, new] = known[:, chosen].T, corner
        kept.append(candidates[chosen])
        if others <= _SPANNED:
            break
        rows = rows[chosen].addmm_(lower[new, before], columns[before], alpha=-1)
        columns[new] = torch.linalg.solve_triangular(corner, rows, upper=False)
        left.sub_(columns[new].square().sum(0)).index_fill_(0, kept[-1], 0)
    return torch.cat(kept), lower[:rank, :rank].tril()


def _likeliest(left: Tensor) -> Tensor:
    """The centres that the chosen ones are furthest from spanning."""
    unspanned = int((left > _SPANNED).sum())
    count = unspanned if unspanned <= _AT_ONCE else _CANDIDATES
    return left.argsort(descending=True, stable=True)[:count]


def _pivoted(matrix: Tensor, smallest: float) -> tuple[Tensor, Tensor]:
    """The pivots above `smallest`, and their factor."""
    factor, order, rank, _ = lapack.dpstrf(
        matrix.cpu().numpy().T, tol=smallest, lower=True, overwrite_a=True
    )
    chosen, lower = order[:rank].astype(np.int64) - 1, np.tril(factor[:rank, :rank])
    return torch.from_numpy(chosen).to(matrix.device), torch.from_numpy(lower).to(matrix.device)
