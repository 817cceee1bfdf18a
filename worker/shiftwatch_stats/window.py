"""Batches aggregated without refitting (Grosso, arXiv:2407.01249).

F(x)   = log Σ_i share_i e^(f_i(x))
t_aggr = 2 Σ_{i ≤ N_test} [ Σ_{D_i} F − Σ_R w (e^F − 1) ]
"""

from collections.abc import Sequence

import numpy as np
import torch

from shiftwatch_stats.calibration import Calibration
from shiftwatch_stats.encoded import Encoded
from shiftwatch_stats.family import Family
from shiftwatch_stats.fit import aggregate
from shiftwatch_stats.live import Fit
from shiftwatch_stats.model import Model
from shiftwatch_stats.plan import Plan
from shiftwatch_stats.results import Window
from shiftwatch_stats.verdict import Observation, Verdict


def judge_window(model: Model, calibration: Calibration, fits: Sequence[Fit]) -> Window | None:
    """The test of the last batches together, newest last. None if fewer than two can join."""
    plan, family = model.plan, model.family
    alike = _alike(list(fits[-plan.window :]))
    length = next((k for k in range(len(alike), 1, -1) if _fits_in(plan, alike[-k:])), 1)
    if length < 2:
        return None
    joined = alike[-length:]
    size, batches = effective(joined)
    null = calibration.null(model, plan.rungs_around(size, batches, rate=joined[-1].joint_rate))
    verdict = Verdict(plan, model.baseline, null, observe(family, joined, length))
    # These batches will be in no later window.
    for fit in fits[: len(fits) - length + (length == plan.window)]:
        Encoded.forget(family, fit.key)
    note = (
        f"The window holds {length} batches, not {plan.window}: with this reference it can hold "
        f"{plan.window_events:,} events."
    )
    return Window(
        batches=length,
        **verdict.outcome(),
        note=note if length < len(alike) else None,
    )


def observe(family: Family, fits: list[Fit], tested: int) -> Observation:
    """The first `tested` batches, held against what all the fits taught."""
    encoded = Encoded.of_window(family, fits[:tested])
    shares = np.array([fit.expected for fit in fits], float)
    shares /= shares.sum()
    log_shares = family.tensor(np.log(shares)[:, None], fits[0].thetas[0].dtype)
    data_terms = [
        _data_term(family, index, fits, encoded, log_shares) for index in range(len(family.bases))
    ]
    reference_terms = shares[:tested].sum() * sum(fit.reference_terms for fit in fits)
    t = 2 * (torch.stack(data_terms).cpu().numpy() - reference_terms)
    n_events = sum(len(fit.sample) for fit in fits[:tested])
    return Observation(fits[:tested], encoded, t, n_events, *effective(fits), fits[-1].joint_rate)


def _data_term(
    family: Family, index: int, fits: list[Fit], encoded: list[Encoded], log_shares: torch.Tensor
) -> torch.Tensor:
    thetas = torch.stack([fit.thetas[index] for fit in fits])
    projection = family.bases[index].projection
    alphas = thetas.to(projection) @ projection.T
    f = torch.cat([batch.evaluate(index, alphas) for batch in encoded], 1).to(thetas)
    return aggregate(f, log_shares, dim=0).sum(dtype=torch.float64)


def effective(fits: Sequence[Fit]) -> tuple[float, float]:
    """The size and number of equal batches whose null is closest to these batches'."""
    sizes = np.array([fit.expected for fit in fits])
    return float(sizes @ sizes / sizes.sum()), float(sizes.sum() ** 2 / (sizes @ sizes))


def _alike(fits: list[Fit]) -> list[Fit]:
    """The last fits that treat the rate as the newest does."""
    modes = [(fit.joint_rate, fit.expected_rate is None) for fit in fits]
    first = next((i + 1 for i in reversed(range(len(fits))) if modes[i] != modes[-1]), 0)
    return fits[first:]


def _fits_in(plan: Plan, fits: list[Fit]) -> bool:
    size, batches = effective(fits)
    return batches <= plan.longest_window(size) * 1.02
