"""The Python interface."""

import doctest
import importlib.util
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shiftwatch_stats import cache, comparison, sample
from shiftwatch_stats.comparison import Comparison, compare
from shiftwatch_stats.errors import InputError

QUICK = {"toys": 200, "widths": [1.0]}
HAS_FALKON = importlib.util.find_spec("falkon") is not None


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("module", [comparison, sample])
def test_the_docstrings_examples_run(module):
    assert doctest.testmod(module).failed == 0


def test_a_data_frame_gives_the_same_result_as_its_arrays(rng):
    reference, batch = ({"x": rng.normal(size=n), "k": rng.integers(0, 5, n)} for n in (3000, 250))
    framed = compare(pd.DataFrame(reference), pd.DataFrame(batch)[["k", "x"]], **QUICK)
    assert framed == compare(reference, batch, **QUICK)


def test_stronger_faults_get_larger_finite_z(rng):
    compared = Comparison(rng.normal(size=5000), QUICK)
    results = [compared.judge(rng.normal(shift, 1, 1000)).result for shift in (0.4, 1, 2, 4)]
    assert all(result.extrapolated and result.p_value > 0 for result in results)
    assert 5 < results[0].z < results[1].z < results[2].z < results[3].z < np.inf


awkward = st.sampled_from([0.0, 1.0, -1e300, 1e300, 9e9, 1e-310, np.nan, np.inf, -np.inf])


@settings(max_examples=25)
@given(
    st.sampled_from([0.0, 1e9]),
    st.sampled_from([0.0, 1e-12, 1.0]),
    st.tuples(awkward, st.sampled_from([0, 1, 200, 400])),
    st.tuples(awkward, st.sampled_from([0, 1, 62, 400])),
    st.sampled_from(["standard", "rank", "none"]),
    st.sampled_from([62, 300]),
)
def test_no_input_gives_nan_infinity_or_p_0(offset, noise, in_reference, in_batch, scaling, n):
    rng = np.random.default_rng(0)
    reference, batch = (offset + noise * rng.normal(size=(size, 2)) for size in (400, n))
    reference[: in_reference[1], 0], batch[: in_batch[1], 0] = in_reference[0], in_batch[0]
    judged = Comparison(reference, {"toys": 100, "scaling": scaling, "centres": 10}).judge(batch)
    json.dumps([judged.result.model_dump(), judged.details().model_dump()], allow_nan=False)
    assert all(0 < test.p_value <= 1 for test in [judged.result, *judged.result.members])


def test_a_small_batch_is_not_judged_but_its_rate_is(rng):
    compared = Comparison(rng.normal(size=3000), QUICK | {"expected_events": 250})
    for size in (0, 1, 49):
        result = compared.judge(rng.normal(size=size)).result
        assert (result.p_value, result.z) == (None, None)
        assert "Too few events" in result.reason
        assert result.rate.z > 10
        assert result.findings[0].direction == "deficit"


def test_the_exposure_scales_the_expected_count(rng):
    compared = Comparison(rng.normal(size=5000), QUICK | {"expected_events": 250})
    batch = rng.normal(size=500)
    assert compared.judge(batch, exposure=2).result.z < 3
    doubled = compared.judge(batch, exposure=1).result
    assert doubled.z > 8
    assert doubled.findings[0].text == "Event rate: 500 events seen, 250 expected"
    unexposed = compared.judge(batch).result
    assert unexposed.z < 3
    assert unexposed.rate is None
    assert "only its shape" in unexposed.notes[0]


def test_a_window_sees_what_single_batches_miss(rng):
    compared = Comparison(rng.normal(size=20_000), QUICK | {"window": 8})
    results = [compared.judge(rng.normal(0.14, 1, 250)).result for _ in range(9)]
    assert results[0].window is None
    assert [result.window.batches for result in results[1:]] == [2, 3, 4, 5, 6, 7, 8, 8]
    assert results[-1].window.z > max(3, np.median([result.z for result in results]) + 1.5)


def test_a_window_too_long_for_the_reference_is_shortened_and_says_so(rng):
    compared = Comparison(rng.normal(size=3000), QUICK | {"window": 8})
    window = [compared.judge(rng.normal(size=250)).result.window for _ in range(4)][-1]
    assert window.batches == 2
    assert "not 8" in window.note


def test_any_n_test_can_be_aggregated_beside_the_sum_of_t(rng):
    compared = Comparison(rng.normal(size=10_000), QUICK)
    batches = [rng.normal(0.3, 1, 250) for _ in range(4)]
    one, every = compared.aggregate(batches, tested=1), compared.aggregate(batches)
    assert (one.tested, one.n_events, every.tested, every.n_events) == (1, 250, 4, 1000)
    assert every.z > one.z > 2
    assert every.sum_z > one.sum_z


def test_an_aggregation_takes_exposures_and_sees_a_count_that_is_far_off(rng):
    compared = Comparison(rng.normal(size=10_000), QUICK | {"expected_events": 250})
    batches = [rng.normal(size=250) for _ in range(3)]
    assert compared.aggregate(batches, exposures=np.ones(3)).z < 3
    assert compared.aggregate(batches, exposures=np.array([1, 1, 0.1])).z > 5


@pytest.mark.parametrize("size", [2000, 30_000])
def test_samples_of_similar_size_are_compared_by_permutation(rng, size):
    compared = Comparison(rng.normal(size=(2000, 2)), QUICK)
    judged = compared.judge(rng.normal([0, 0.25], 1, (size, 2)))
    assert judged.result.z > 4
    assert judged.result.n_events == size
    assert "permutation" in judged.result.notes[0]
    assert judged.details().histograms[0].axis.feature == "x1"


def test_a_permutation_respects_the_references_weights(rng):
    x = rng.uniform(0, 1, 4000)
    compared = Comparison({"x": x, "weight": x}, QUICK)
    assert compared.judge({"x": np.sqrt(rng.uniform(0, 1, 3000))}).result.z < 3
    assert compared.judge({"x": rng.uniform(0, 1, 3000)}).result.z > 5


def test_a_repeated_comparison_reuses_its_calibration(rng, tmp_path, monkeypatch):
    reference, batch = rng.normal(size=3000), rng.normal(size=250)
    first = Comparison(reference, QUICK, cache=tmp_path).judge(batch).result
    monkeypatch.delattr(cache, "simulate")
    monkeypatch.delattr(cache, "prepare")
    assert Comparison(reference, QUICK, cache=tmp_path).judge(batch).result == first


@pytest.mark.parametrize(
    ("reference", "given", "cause"),
    [
        ({"x": np.arange(50.0)}, {}, "has 50 events"),
        ({"y": np.arange(500.0)}, {}, "no column 'y'"),
        ({"x": np.arange(500.0), "weight": -np.ones(500)}, {}, "not negative"),
        ({"x": np.arange(500.0)}, {"masks": [{"feature": "x", "low": 10}]}, "not masked"),
        ({"x": np.arange(500.0)}, {"tolerances": {"z": {"scale": 0.1}}}, "tolerance for 'z'"),
    ],
)
def test_unusable_input_is_refused_by_its_cause(reference, given, cause):
    with pytest.raises(InputError, match=cause):
        compare(reference, {"x": np.arange(60.0)}, **QUICK | given)


@pytest.mark.skipif(HAS_FALKON, reason="Falkon is installed.")
def test_the_falkon_solver_says_that_falkon_is_missing(rng):
    with pytest.raises(InputError, match="needs the Falkon library"):
        compare(rng.normal(size=500), rng.normal(size=60), solver="falkon")


@pytest.mark.skipif(not HAS_FALKON, reason="Falkon is optional, and not installed.")
@pytest.mark.filterwarnings("ignore:::falkon")
@pytest.mark.parametrize(("size", "steps"), [(500, 1), (500, 0), (3000, 1)])
def test_the_falkon_solver_gives_the_native_t(rng, size, steps, capsys):
    reference, batch = rng.normal(size=(4000, 2)), rng.normal(0.1, 1, (size, 2))
    given = QUICK | {"newton_steps": steps, "penalty": 1e-5}
    native, falkon = (compare(reference, batch, solver=s, **given) for s in ("native", "falkon"))
    assert falkon.members[0].t == pytest.approx(native.members[0].t, rel=0.01, abs=0.3)
    assert capsys.readouterr().out == ""
