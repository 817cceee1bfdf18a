"""The batch's fits by Falkon's `LogisticFalkon`, on the same centres as the native solver."""

import contextlib
import importlib.util
import io
from typing import Any

import torch
from torch import Tensor

from shiftwatch_stats.basis import Basis
from shiftwatch_stats.errors import InputError
from shiftwatch_stats.events import Events
from shiftwatch_stats.family import Family
from shiftwatch_stats.fit import Solution

_CONVERGED_STEPS = 15
_MOST_ITERATIONS = 1000


def require(reference: Events) -> None:
    """Refuse the solver where it cannot work."""
    if importlib.util.find_spec("falkon") is None:
        raise InputError(
            "The solver 'falkon' needs the Falkon library, which is not installed. Build it for "
            "this version of torch as https://falkonml.github.io/falkon/install.html describes, "
            "or set 'solver' to 'native'."
        )
    if reference.weights is not None:
        raise InputError(
            "Falkon's loss takes one weight for the whole reference, and this reference has one "
            "for each event. Set 'solver' to 'native'."
        )


def solve(family: Family, basis: Basis, points: Tensor, expected: float) -> Solution:
    require(family.events)
    reference, settings = family.points(family.events.sample), family.settings
    alpha, f = logistic_falkon(
        points.cpu(),
        reference.cpu(),
        basis.kernel.centres.cpu(),
        basis.kernel.width,
        expected,
        [settings.penalty] * (settings.newton_steps or _CONVERGED_STEPS),
    )
    theta = torch.linalg.solve(basis.projection.double(), alpha.to(family.device))
    terms = f[: len(points)].sum(), expected * f[len(points) :].expm1().mean()
    return Solution(
        theta.T.to(basis.second_moment), *(term[None].to(family.device) for term in terms)
    )


def logistic_falkon(
    data: Tensor,
    reference: Tensor,
    centres: Tensor,
    width: float,
    expected: float,
    penalties: list[float],
    **options: Any,
) -> tuple[Tensor, Tensor]:
    """α, and f at the data and then the reference. Each penalty is one Newton step."""
    import falkon

    points = torch.cat([data, reference])
    labels = (torch.arange(len(points)) < len(data)).double()[:, None]
    # The centres' labels enter only the preconditioner, which wants the classes in proportion.
    centre_labels = labels[torch.linspace(0, len(points) - 1, len(centres)).long()]
    usual = {
        "keops_active": "no",
        "use_cpu": not torch.cuda.is_available(),
        "cg_tolerance": 1e-7**0.5,
    }
    chosen = falkon.FalkonOptions(**usual | options)
    kernel = falkon.kernels.GaussianKernel(width, opt=chosen)
    model = falkon.LogisticFalkon(
        kernel=kernel,
        penalty_list=penalties,
        iter_list=[_MOST_ITERATIONS] * len(penalties),
        loss=falkon.gsc_losses.WeightedCrossEntropyLoss(kernel, expected / len(reference)),
        M=len(centres),
        center_selection=falkon.center_selection.FixedSelector(centres.clone(), centre_labels),
        options=chosen,
    )
    # Falkon prints its progress, and standard output is for results.
    with contextlib.redirect_stdout(io.StringIO()):
        model.fit(points, labels)
    return model.alpha_.clone(), model.predict(points)[:, 0].clone()
