"""Where the tensors live."""

import torch


def default_device() -> torch.device:
    """The first visible GPU, or else the CPU. CUDA_VISIBLE_DEVICES chooses among cards."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
