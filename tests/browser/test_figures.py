"""Figures are plain dictionaries, so these tests hold them to Plotly's own schema."""

import json
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import plotly.graph_objects as go
import pytest

from shiftwatch_frontend import formats
from shiftwatch_frontend.figures import batch
from shiftwatch_frontend.figures.timeline import Timeline
from shiftwatch_frontend.figures.trend import replay, trend
from shiftwatch_frontend.figures.z_axis import height
from shiftwatch_frontend.report import MAX_DETAILED_BATCHES, comparison_report
from shiftwatch_stats.details import Axis, Histogram, NullCurve, PairMap
from shiftwatch_stats.plan import Plan
from shiftwatch_stats.results import Finding, Range, Result

THRESHOLDS = {"alarm_z": 5.0, "warning_z": 3.0}
# The clocks of central Europe go back at 01:00 UTC.
AUTUMN = datetime(2024, 10, 27, 0, 58, tzinfo=UTC)
HITS = Axis(feature="hits", edges=[0.5, 1.5, 2.5, 3.5])
KINDS = Axis(feature="kind", labels=["<b>", "e"])


def points(minutes, z=0.0):
    return [
        {
            "id": index,
            "position": index,
            "run": 1,
            "sequence": index,
            "status": "done",
            "time": AUTUMN + timedelta(minutes=minute),
            "reason": None,
            "n_events": 500,
            "z": z,
            "p_value": 0.5,
            "window_z": None,
            "expected_events": None,
            "members": {"kernel 1": z},
            "nuisances": {"pt scale": 0.3},
        }
        for index, minute in enumerate(minutes, 1)
    ]


def histogram(counts, *ranges):
    reference = [10.0] * len(counts)
    drawn = Histogram(
        axis=HITS, reference=reference, batch=counts, reweighted=reference, outside=[]
    )
    facts = {"text": "", "direction": "excess", "seen": 1, "expected": 1, "local_z": 1}
    return batch.histogram(drawn, [Finding(features=["hits"], ranges=[r], **facts) for r in ranges])


@pytest.mark.parametrize(
    "figure",
    [
        histogram([0, 10, 99], Range(feature="hits", low=3)),
        batch.pair_map(PairMap(x=HITS, y=KINDS, reference=[[0, 1]] * 3, batch=[[2, 0]] * 3), []),
        batch.null_curve(NullCurve(member="m", edges=[0, 1], probability=[1], observed=50)),
        trend(points([0]), THRESHOLDS, UTC, by_time=True)[0],
        trend(points([0, 1, 2], z=None), THRESHOLDS, UTC, by_time=False)[0],
        replay(points([0, 1]), points([0, 1]), THRESHOLDS),
    ],
)
def test_plotly_knows_every_property(figure):
    plain = json.loads(re.sub(r"var\(--[\w-]+\)", "red", formats.json(figure)))
    assert len(go.Figure(plain).data) == len(figure["data"])


@pytest.mark.parametrize(
    ("low", "high", "shaded"),
    [(2, 3, (1.5, 3.5)), (2, 2, (1.5, 2.5)), (None, 1, (0.5, 1.5)), (7, 9, None)],
)
def test_finding_shades_the_bins_that_it_touches(low, high, shaded):
    shapes = histogram([1, 1, 1], Range(feature="hits", low=low, high=high))["layout"]["shapes"]
    assert {(s["x0"], s["x1"]) for s in shapes if s["type"] == "rect"} == {shaded} - {None}


def test_ratio_off_the_scale_stays_in_view_as_an_arrow():
    figure = histogram([10, 10, 500])
    ratios = figure["data"][-1]
    assert ratios["marker"]["symbol"] == ["circle", "circle", "triangle-up"]
    assert ratios["y"][2] < figure["layout"]["yaxis2"]["range"][1]


def test_silence_is_a_gap_and_not_a_stretched_batch():
    line = Timeline(points([0, 1, 2, 60, 61]), UTC, by_time=True)
    assert line.column("id") == [1, 2, 3, None, 4, 5]
    assert line.edges[3:5] == ["2024-10-27 01:00:30.000", "2024-10-27 01:57:30.000"]


def test_time_axis_does_not_fold_when_the_clocks_go_back():
    line = Timeline(points(range(5)), ZoneInfo("Europe/Zurich"), by_time=True)
    assert [x[11:16] for x in line.x] == ["01:58", "01:59", "02:00", "02:01", "02:02"]
    assert (line.axis()["title"]["text"], line.offset()) == ("Time (CET)", "+0100")


def test_huge_z_is_on_the_axis_and_leaves_room_for_the_thresholds():
    figure, _ = trend(points([0], z=300.0), THRESHOLDS, UTC, by_time=True)
    low, high = figure["layout"]["yaxis"]["range"]
    assert high > height(300)
    assert (5 - low) / (high - low) > 1 / 3


@pytest.mark.parametrize(
    ("value", "text"),
    [(None, "–"), (0.5, "0.50"), (3.4e-4, "3.4 × 10⁻⁴"), (9.99e-5, "1.0 × 10⁻⁴"), (0, "< 10⁻³⁰⁰")],
)
def test_p_values_are_spelt_as_in_a_paper(value, text):
    assert formats.p(value) == text


def test_report_of_many_batches_lists_all_and_details_the_worst():
    plan = Plan(
        features=["x"],
        excluded={},
        members=[],
        directions=20,
        regions=0,
        notes=[],
        toys=None,
        n_reference=1000,
        max_events=200,
        window=1,
        expected_events=None,
    )
    batches = [(f"part {z}", Result(n_events=99, p_value=0.5, z=z), None) for z in range(60)]
    unjudged = Result(n_events=3, p_value=None, z=None, reason="Too few events.")
    report = comparison_report("good", plan, [*batches, ("stub", unjudged, None)])
    detailed = re.findall(r"<summary>part (\d+) ", report)
    assert detailed == [str(z) for z in range(59, 59 - MAX_DETAILED_BATCHES, -1)]
    assert "part 0</td>" in report
    assert "Too few events." in report
