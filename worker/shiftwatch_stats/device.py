"""Where the tensors live, and how much of them at a time."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor


def default_device() -> torch.device:
    """The first visible GPU, or else the CPU. CUDA_VISIBLE_DEVICES chooses among cards."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def spare_numbers(device: torch.device) -> int:
    """How many float32 a calibration may keep: 800 MB, or an eighth of a GPU that lanes share."""
    if device.type == "cpu":
        return 200_000_000
    return int(torch.cuda.get_device_properties(device).total_memory) // 32


def slices(length: int, width: int, device: torch.device) -> Iterator[slice]:
    """Slices of rows, `width` numbers each, that stay in a CPU's cache or fill a GPU."""
    step = max(8, (2**19 if device.type == "cpu" else 2**26) // max(width, 1))
    return (slice(start, start + step) for start in range(0, length, step))


def keep_heap() -> None:
    """Once glibc has freed a block of this size, it keeps smaller ones rather than unmap them.

    Else the scan of toys spends a third of its time on page faults.
    """
    np.empty(31 * 2**20, np.uint8)


def empty(shape: tuple[int, int], dtype: torch.dtype, device: torch.device) -> Tensor:
    """NumPy asks for huge pages, and the faults of small ones would cost as much as the fit."""
    if device.type == "cpu" and math.prod(shape) > 2**22:
        return torch.from_numpy(np.empty(shape, f"f{dtype.itemsize}"))
    return torch.empty(shape, dtype=dtype, device=device)
