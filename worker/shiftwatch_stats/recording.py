"""Many small GPU operations, recorded once as a CUDA graph and replayed with a single launch."""

import threading
import weakref
from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor

Call = Callable[[Tensor], Tensor]

# Recordings share their working memory, so they take turns.
_turn = threading.Lock()
_alive: weakref.WeakSet[Recording] = weakref.WeakSet()


class Recording:
    """Calls that run side by side, each from the same vector to a vector of its own.

    They must not ask the device for a value, and whatever else they read must outlive this.
    """

    def __init__(self, calls: Sequence[Call], example: Tensor) -> None:
        # Torch's own state for graphs is made here, and other code must be able to change it.
        with _turn, torch.inference_mode(False):
            self._input = example.clone()
            # Libraries set themselves up on first use, which must not be recorded.
            _side_by_side(calls, self._input)
            # The list also keeps the others alive: freeing one would break the capture.
            others = list(_alive)
            pool = others[0]._graph.pool() if others else None
            self._graph: torch.cuda.CUDAGraph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, pool, capture_error_mode="thread_local"):
                self._output = _side_by_side(calls, self._input)
            _alive.add(self)

    def __call__(self, values: Tensor) -> Tensor:
        """The calls' results end to end."""
        with _turn:
            self._input.copy_(values)
            self._graph.replay()
            return self._output.clone()


def _side_by_side(calls: Sequence[Call], values: Tensor) -> Tensor:
    trunk, results = torch.cuda.current_stream(), []
    branches = [_stream(index) for index in range(len(calls))]
    for call, branch in zip(calls, branches, strict=True):
        branch.wait_stream(trunk)
        with torch.cuda.stream(branch):
            results.append(call(values))
    for branch in branches:
        trunk.wait_stream(branch)
    return torch.cat(results)


@cache
def _stream(index: int) -> torch.cuda.Stream:
    return torch.cuda.Stream()  # type: ignore[no-untyped-call]
