from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy import stats

from shiftwatch_backend.alarms.pace import Pace, allowed_silence
from shiftwatch_backend.alarms.places import elsewhere
from shiftwatch_backend.alarms.policy import DAY, YEAR, Policy, search_threshold, thresholds
from shiftwatch_backend.alarms.replay import would_raise
from shiftwatch_backend.alarms.rules import Track
from tests.alarms.support import START, finding, observation


def series(zs, **labels):
    return [observation(index, z, **labels) for index, z in enumerate(zs)]


def counts(sizes, **labels):
    return [observation(index, 0, n_events=n, **labels) for index, n in enumerate(sizes)]


def pace_of(seconds):
    pace = Pace()
    for second in seconds:
        pace.note(START + timedelta(seconds=float(second)))
    return pace


@pytest.mark.parametrize(("windowed", "tests"), [(True, 2), (False, 1)])
def test_default_threshold_shares_one_false_alarm_a_year_among_all_tests(windowed, tests):
    limits = thresholds(Policy(), 10, windowed=windowed)
    assert limits.alarm_z == pytest.approx(stats.norm.isf(10 / YEAR / tests))
    assert limits.false_alarms_per_year == pytest.approx(1)
    assert limits.extrapolated
    assert 3 < limits.warning_z < limits.alarm_z


def test_searches_spend_their_share_of_the_same_budget():
    policy = Policy(search_share=0.25)
    limits = thresholds(policy, 10, windowed=True)
    daily_searches = stats.norm.sf(search_threshold(policy, DAY)) * YEAR / DAY
    assert limits.alarm_p * 2 * YEAR / 10 + daily_searches == pytest.approx(1)
    assert search_threshold(Policy(), DAY) is None


def test_persistence_that_cannot_be_met_is_refused():
    with pytest.raises(ValidationError, match="4 of the last 3"):
        Policy(persistence={"k": 4, "n": 3})


@pytest.mark.parametrize("overlap", [1, 8])
def test_false_alarms_keep_to_the_stated_mean_time(overlap):
    # One false alarm in 100 batches is asked for, of a stream whose rate must be measured.
    own, other = np.random.default_rng(0).normal(size=(2, 6000))
    windows = np.convolve(own if overlap > 1 else other, np.ones(overlap) / overlap**0.5, "same")
    policy = Policy(false_alarm_days=100 * 20 / DAY, false_warning_days=None, clear_after=1)
    batches = (
        observation(i, z, window=w) for i, (z, w) in enumerate(zip(own, windows, strict=True))
    )
    assert 25 < len(would_raise(policy, batches)) < stats.poisson.isf(0.001, 60)


def test_one_fault_is_one_episode_until_enough_good_batches_follow():
    first, second = would_raise(Policy(), series([0, 4.5, 9, 0, 0, 7, 0, 0, 0, 8]))
    assert (first.severity, first.z, first.batches, first.recovered) == ("alarm", 9, 3, True)
    assert (first.first_batch_id, first.last_batch_id) == (1, 5)
    assert not second.recovered


def test_unjudged_batches_clear_nothing():
    (episode,) = would_raise(Policy(unjudged_batches=9), series([9, None, None, None, None]))
    assert not episode.recovered


@pytest.mark.parametrize(("zs", "raised"), [([9, 0, 0, 9, 0, 0, 9], 0), ([9, 0, 9], 1)])
def test_persistence_needs_k_of_the_last_n(zs, raised):
    assert len(would_raise(Policy(persistence={"k": 2, "n": 3}), series(zs))) == raised


@pytest.mark.parametrize(("high_windows", "raised"), [(8, 0), (9, 1)])
def test_overlapping_windows_count_once_towards_persistence(high_windows, raised):
    batches = [observation(i, 9 * (i == 0), window=9 * (i < high_windows)) for i in range(20)]
    assert len(would_raise(Policy(persistence={"k": 2, "n": 3}), batches)) == raised


@pytest.mark.parametrize(("zs", "raised"), [([None, None, 0, None, None], 0), ([None] * 3, 1)])
def test_three_unjudged_batches_in_a_row_alarm(zs, raised):
    assert [each.kind for each in would_raise(Policy(), series(zs))] == ["not_judged"] * raised


def test_a_collapse_never_becomes_the_usual_count():
    (episode,) = would_raise(Policy(), counts([2000] * 10 + [300] * 200))
    assert (episode.kind, episode.batches, episode.recovered) == ("collapse", 199, False)
    assert episode.text == "300 events came, where 2,000 or more are usual."


def test_counts_that_are_small_for_a_reason_are_no_collapse():
    short_last_batch = counts([2000] * 10 + [100] + [2000] * 10)
    falling_luminosity = counts([int(5000 * 0.99**i) for i in range(300)])
    shorter = counts([2000] * 10, exposure=1) + counts([200] * 10, exposure=0.1)
    cosmics = counts([2000] * 10) + counts([100] * 10, condition="cosmics")
    for batches in (short_last_batch, falling_luminosity, shorter, cosmics):
        assert would_raise(Policy(), batches) == []


@given(st.lists(st.tuples(st.sampled_from([None, 0, 0, 4.5, 9]), st.sampled_from([90, 900]))))
def test_storing_the_track_between_batches_changes_nothing(batches):
    policy, kept, stored = Policy(persistence={"k": 2, "n": 4}), Track(), Track()
    for index, (z, n_events) in enumerate(batches):
        batch = observation(index, z, window=z, n_events=n_events, late=index % 7 == 6)
        stored = Track.model_validate_json(stored.model_dump_json())
        assert stored.step(policy, batch) == kept.step(policy, batch)


def test_pace_sees_through_bursts_and_outages():
    starts = [23 * i + 3600 * (i > 20) for i in range(40)]
    pace = pace_of(start + node * 0.01 for start in starts for node in range(50))
    assert allowed_silence(Policy(), pace.usual_gap) == pytest.approx(5 * 23)
    assert pace.batch_seconds == pytest.approx(23 / 50)


def test_batches_at_random_times_are_never_taken_for_silence():
    pace, now = Pace(), START
    for gap in np.random.default_rng(0).exponential(30, 5000):
        assert len(pace.gaps) < 10 or gap < allowed_silence(Policy(), pace.usual_gap)
        now += timedelta(seconds=gap)
        pace.note(now)


def test_only_a_firm_finding_away_from_the_known_ones_is_a_new_place():
    wider, weak = finding(low=0.9, high=1.0), finding("phi", local_z=4)
    apart, other = finding(low=-2, high=-1.9), finding("phi")
    assert elsewhere([wider, weak, apart, other], [finding()]) == [apart, other]


def test_a_strong_faults_faint_side_effects_are_no_new_place():
    side_effect, second_fault = (
        finding(low=2, high=3, local_z=7),
        finding(low=4, high=5, local_z=11),
    )
    assert elsewhere([side_effect, second_fault], [finding(local_z=40)]) == [second_fault]
