"""From the members' t to p-values and findings: the steps that a batch and a window share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from shiftwatch_stats.baseline import Baseline
from shiftwatch_stats.encoded import Encoded
from shiftwatch_stats.events import Array
from shiftwatch_stats.findings import Place, Survey
from shiftwatch_stats.live import Fit
from shiftwatch_stats.null import Null
from shiftwatch_stats.plan import Plan
from shiftwatch_stats.rate import either, rate_finding, rate_level, rate_of
from shiftwatch_stats.results import Finding, Member, Rate
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.significance import p_of, z_of

# Below this Z, whatever stands out most is noise, and naming it would only mislead.
_FINDINGS_FROM_Z = 2.0


@dataclass(frozen=True)
class Observation:
    """The events under test: one batch, or the batches of a window."""

    fits: list[Fit]
    encoded: list[Encoded]
    kernel_t: Array
    n_events: int
    size: float
    batches: float
    joint_rate: bool
    """Whether the members test the rate too. Otherwise it is a member of its own, if tested."""


class Verdict:
    def __init__(self, plan: Plan, baseline: Baseline, null: Null, observed: Observation) -> None:
        self._baseline, self._observed = baseline, observed
        family = baseline.family
        self.n_events = observed.n_events
        self.t = observed.kernel_t
        if family.settings.scan:
            rate = sum(fit.expected for fit in observed.fits)
            evidence = (
                baseline.evidence(self.counts, rate) if observed.joint_rate else self.evidence
            )
            self.t = np.append(self.t, family.scan.t(evidence)[0].cpu().numpy())
        self.levels = baseline.levels(null, self.t, observed.size, observed.batches)
        self.level = float(null.level(self.levels[None])[0])
        self.extrapolated = null.extrapolated(self.level)
        self.members = [
            Member(
                name=name,
                kind="kernel" if i < len(family.bases) else "scan",
                t=t,
                p_value=p_of(-level),
                z=z_of(-level),
            )
            for i, (name, t, level) in enumerate(
                zip(family.names, self.t, self.levels, strict=True)
            )
        ]
        self.rate: Rate | None = None
        if expected := sum(fit.expected_rate or 0 for fit in observed.fits):
            level = rate_level(self.n_events, expected, plan.rate_tolerance, family.events.clumping)
            self.rate = rate_of(level, expected)
            if not observed.joint_rate:
                self.extrapolated &= self.level > level
                self.level = either(self.level, level)
                self.members.append(
                    Member(
                        name="rate",
                        kind="rate",
                        t=self.n_events,
                        p_value=self.rate.p_value,
                        z=self.rate.z,
                    )
                )

    def outcome(self) -> dict[str, Any]:
        """The fields that the results of a batch, a window and an aggregation share."""
        names = "n_events", "p_value", "z", "extrapolated", "members", "findings"
        return {name: getattr(self, name) for name in names}

    @property
    def p_value(self) -> float:
        return p_of(-self.level)

    @property
    def z(self) -> float:
        return z_of(-self.level)

    @cached_property
    def counts(self) -> Array:
        return np.asarray(sum(encoded.counts for encoded in self._observed.encoded))

    @cached_property
    def evidence(self) -> Tensor:
        return self._baseline.evidence(self.counts)

    @cached_property
    def survey(self) -> Survey:
        samples = [fit.sample for fit in self._observed.fits]
        sample = samples[0] if len(samples) == 1 else Sample.concatenate(samples)
        steady = replace(self._baseline, spread=None)
        plain = steady.evidence(self.counts) if self._baseline.spread else self.evidence
        return Survey(steady.family, sample, self.counts, self.evidence, plain)

    @cached_property
    def places(self) -> list[Place]:
        return self.survey.places() if self.z >= _FINDINGS_FROM_Z else []

    @property
    def findings(self) -> list[Finding]:
        findings = [place.finding for place in self.places]
        if self.rate is None or min(self.rate.z, self.z) < _FINDINGS_FROM_Z:
            return findings
        # Among thousands of regions one always reaches a local Z of 4 or so, by chance.
        findings = [
            finding for finding in findings if finding.local_z > 5 or self.rate.z < self.z - 1
        ]
        place = sum(finding.local_z > self.rate.z for finding in findings)
        return [*findings[:place], rate_finding(self.n_events, self.rate), *findings[place:]]
