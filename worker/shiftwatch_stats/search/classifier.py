"""CWoLa and SA-CWoLa (arXiv:2009.02205). All networks train as one batched program."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.adam import adam

from shiftwatch_stats.device import default_device
from shiftwatch_stats.search.events import Events
from shiftwatch_stats.search.folds import Fold, groups_of
from shiftwatch_stats.search.settings import SearchSettings

GROUP_BATCH = 128
LEARNING_RATE = 0.006
MIN_STEPS, MAX_STEPS_PER_EPOCH = 100, 1000
_SCORED_AT_ONCE = 4096
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0}
_ADAM |= {"amsgrad": False, "maximize": False, "fused": True}

Layers = list[tuple[Tensor, Tensor]]


class Classifiers:
    """An ensemble of ReLU networks for each value of λ and each fold."""

    def __init__(
        self,
        samples: Sequence[Events],
        decorrelations: Sequence[float],
        folds: Sequence[Fold],
        settings: SearchSettings,
    ) -> None:
        self._samples, self._decorrelations, self._folds = samples, decorrelations, folds
        self._ensemble = settings.ensemble or (1 if settings.published else 3)
        self._device = default_device()
        self._random = torch.Generator(self._device).manual_seed(settings.seed)
        per_epoch = min(len(samples[0].y) / (4 * GROUP_BATCH), MAX_STEPS_PER_EPOCH)
        self.steps = max(MIN_STEPS, round(settings.epochs * per_epoch))
        hidden = settings.layers or ([64] * 3 if settings.published else [32] * 2)
        networks = len(decorrelations) * len(folds) * self._ensemble
        self._layers: Layers = [
            (self._initial(networks, fan_in, n, fan_in), self._initial(networks, 1, n, fan_in))
            for fan_in, n in pairwise([samples[0].x.shape[1], *hidden, 1])
        ]

    def _initial(self, networks: int, rows: int, columns: int, fan_in: int) -> Tensor:
        values = torch.empty(networks, rows, columns, device=self._device)
        return values.uniform_(-(fan_in**-0.5), fan_in**-0.5, generator=self._random)

    def _draws(self) -> tuple[Tensor, Tensor]:
        """For each network and each of its four groups: the rows it may draw, and their weight.

        The groups are labelled 1, 0, 1, 0: the data's region and sidebands, then the
        simulation's sidebands and region, which is the swap. At λ = 0 the data fills all four.
        """
        data = groups_of(self._samples[0])
        swapped = [(len(self._samples[0].y) + a, n) for a, n in groups_of(self._samples[-1])][::-1]
        rows, weights = [], []
        for decorrelation in self._decorrelations:
            groups = data + (swapped if decorrelation else data)
            for fold in self._folds:
                gaps = [(a, n, int(fold.start * n), int(fold.hidden * n)) for a, n in groups]
                rows.append([(a, n - (end - gap), gap, end - gap) for a, n, gap, end in gaps])
                weights.append([1, 1, decorrelation or 1, decorrelation or 1])
        return (
            torch.tensor(rows, device=self._device).repeat_interleave(self._ensemble, 0),
            torch.tensor(weights, device=self._device).repeat_interleave(self._ensemble, 0),
        )

    def train(self, progress: Callable[[int, int], None]) -> None:
        """Adam on the weighted cross entropy, with a rate that rises and then falls to zero."""
        x = torch.from_numpy(np.concatenate([s.x for s in self._samples])).to(self._device)
        rows, weights = self._draws()
        first, count, gap, skipped = rows[:, :, None].unbind(-1)
        weights = (weights / weights.sum(1, keepdim=True)).repeat_interleave(GROUP_BATCH, 1)
        labels = torch.tensor([1.0, 0, 1, 0], device=self._device).repeat_interleave(GROUP_BATCH)
        shape = (len(rows), 4, GROUP_BATCH)
        parameters = [tensor for layer in self._layers for tensor in layer]
        means, squares = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
        counts = [torch.zeros((), device=self._device) for _ in parameters]
        for step in range(self.steps):
            progress(step, self.steps)
            drawn = torch.randint(2**62, shape, generator=self._random, device=self._device) % count
            drawn += first + skipped * (drawn >= gap)
            batch = x.index_select(0, drawn.flatten()).view(len(rows), 4 * GROUP_BATCH, -1)
            activations = _forward(self._layers, batch)
            error = (activations.pop().squeeze(-1).sigmoid() - labels) * (weights / GROUP_BATCH)
            gradients = _backward(self._layers, activations, error[..., None])
            done = (step + 1) / self.steps
            rate = min(10 * done, math.cos(done * math.pi / 2) ** 2)
            # The class Adam would import torch's compiler, which takes longer than a small search.
            adam(
                parameters, gradients, means, squares, [], counts, lr=LEARNING_RATE * rate, **_ADAM
            )

    def score(self, decorrelation: int, fold: int, x: NDArray[np.float32]) -> NDArray[np.float64]:
        """s(x): the mean output of one ensemble, given by its two indices."""
        start = (decorrelation * len(self._folds) + fold) * self._ensemble
        members = slice(start, start + self._ensemble)
        layers = [(weight[members], bias[members]) for weight, bias in self._layers]
        logits = [
            _forward(layers, part.expand(self._ensemble, -1, -1))[-1].mean(0)
            for part in torch.split(torch.from_numpy(x).to(self._device), _SCORED_AT_ONCE)
        ]
        return torch.cat(logits).squeeze(-1).double().sigmoid().cpu().numpy()


def _forward(layers: Layers, x: Tensor) -> list[Tensor]:
    """Each layer's input, then the logits; all of shape (networks, events, width)."""
    activations = [x]
    for index, (weight, bias) in enumerate(layers, 1):
        output = torch.bmm(activations[-1], weight).add_(bias)
        activations.append(output.relu_() if index < len(layers) else output)
    return activations


def _backward(layers: Layers, inputs: list[Tensor], error: Tensor) -> list[Tensor]:
    """The gradients of all weights and biases, given the loss's derivative by the logits."""
    gradients: list[Tensor] = []
    for (weight, _), below in zip(layers[::-1], inputs[::-1], strict=True):
        gradients[:0] = torch.bmm(below.mT, error), error.sum(1, keepdim=True)
        if below is not inputs[0]:
            error = torch.ops.aten.threshold_backward(torch.bmm(error, weight.mT), below, 0)
    return gradients
