"""A run as the API shows it."""

from shiftwatch_backend.runs.certification import Run
from shiftwatch_backend.runs.schemas import FlagOut, RunOut, RunVerdict, Verdict
from shiftwatch_backend.runs.verdict import merged_log_p, verdict_of
from shiftwatch_stats.significance import p_of, z_of

_WORST_FIRST: list[Verdict] = ["alarm", "warning", "not_judged", "good"]


def run_out(run: Run) -> RunOut:
    verdicts = [_verdict(run, monitor) for monitor in sorted(run.tallies)]
    found = [each.verdict for each in verdicts]
    return RunOut(
        run=run.number,
        verdict=min(found, key=_WORST_FIRST.index) if found else "not_judged",
        monitors=verdicts,
        flags=[FlagOut.model_validate(flag) for flag in run.flags],
        certified=run.certified(),
    )


def _verdict(run: Run, monitor: str) -> RunVerdict:
    tally = run.tallies[monitor]
    log_p = merged_log_p(tally.tests, tally.sum_log_p, tally.least_log_p) if tally.tests else None
    unjudged = tally.batches - tally.judged
    verdict = "not_judged" if log_p is None else verdict_of(p_of(log_p))
    if verdict in ("warning", "alarm"):
        reason = tally.worst_finding or "The run differs from the reference."
    elif unjudged > tally.judged:
        verdict, reason = "not_judged", f"{unjudged} of {tally.batches} batches were not judged."
    else:
        reason = "The run agrees with the reference."
    return RunVerdict(
        monitor=monitor,
        verdict=verdict,
        reason=reason,
        p_value=None if log_p is None else p_of(log_p),
        z=None if log_p is None else max(0, z_of(log_p)),
        batches=tally.batches,
        unjudged=unjudged,
        events=tally.events,
        worst_batch_id=tally.worst_batch_id,
        started_at=tally.started_at,
        ended_at=tally.ended_at,
        sequences=run.received(monitor),
        good=run.good(monitor),
        bad=run.shown_bad(monitor),
        unknown=run.unknown(monitor),
    )
