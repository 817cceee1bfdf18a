"""CPU tensors that claim to be on a CUDA card, and refuse what a card's tensors refuse.

That runs the branches for a GPU, and finds a tensor on the wrong device or a wait inside a
recording. It shows nothing of a real card's rounding, graphs or speed.
"""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from shiftwatch_stats import replaying

CARD, CPU = torch.device("cuda"), torch.device("cpu")
CLAIMS = {Tensor.device.__get__: CARD, Tensor.is_cuda.__get__: True, Tensor.is_cpu.__get__: False}
WAITING = {"cpu", "item", "tolist", "nonzero", "__bool__", "__float__", "__int__", "__index__"}
TAKING_CPU_TENSORS = {"__getitem__", "__setitem__", "copy_"}


def tensors_in(value):
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in tensors_in(part)]
    return [value] if isinstance(value, Tensor) else []


def on_card(tensor):
    return tensor.layout == torch.strided and hasattr(tensor.untyped_storage(), "on_card")


def put_on_card(value):
    for tensor in tensors_in(value):
        tensor.untyped_storage().on_card = True
    return value


class StandIn(TorchFunctionMode):
    recording = False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        given = tensors_in([*args, *kwargs.values()])
        used = any(map(on_card, given))
        if used and function in CLAIMS:
            return CLAIMS[function]
        assert not (used and self.recording and name in WAITING), f"{name} waits in a recording"
        if used and name in ("numpy", "__array__"):
            raise TypeError("NumPy cannot read a cuda tensor.")
        if name in ("to", "cpu"):
            return self._moved(args[0], [CPU] if name == "cpu" else [*args[1:], *kwargs.values()])
        mixed = used and any(tensor.ndim and not on_card(tensor) for tensor in given)
        if mixed and not (name in TAKING_CPU_TENSORS and on_card(args[0])):
            raise RuntimeError(f"{name} got tensors on two devices.")
        if kwargs.get("device") is not None:
            used, kwargs = torch.device(kwargs["device"]) == CARD, kwargs | {"device": CPU}
        result = function(*args, **kwargs)
        return put_on_card(result) if used else result

    def _moved(self, tensor, targets):
        card, dtype = on_card(tensor), tensor.dtype
        for target in filter(lambda target: target is not None, targets):
            if isinstance(target, Tensor):
                card, dtype = on_card(target), target.dtype
            elif isinstance(target, torch.dtype):
                dtype = target
            else:
                card = torch.device(target) == CARD
        assert card == on_card(tensor) or not self.recording, "a copy waits in a recording"
        moved = tensor.to(dtype, copy=card != on_card(tensor))
        return put_on_card(moved) if card else moved

    def record(self, calls, example):
        def replay(values):
            with mock.patch.object(self, "recording", new=True):
                return torch.cat([call(values) for call in calls])

        for call in calls:
            call(example)
        return replay


@contextmanager
def stand_in_card():
    properties = SimpleNamespace(total_memory=8 * 2**30)
    with (
        StandIn() as mode,
        mock.patch.object(torch.cuda, "is_available", return_value=True),
        mock.patch.object(torch.cuda, "get_device_properties", return_value=properties),
        mock.patch.object(replaying, "Recording", mode.record),
    ):
        yield
