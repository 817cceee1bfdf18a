"""Whole searches on generated dijets. Rates over many repetitions are in benchmarks/search.py."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from shiftwatch import InputError, search
from shiftwatch_stats.search import classifier
from shiftwatch_stats.search.dijets import REGION, dijets
from shiftwatch_stats.search.events import Events
from shiftwatch_stats.search.folds import folds_of
from shiftwatch_stats.search.settings import SearchSettings

WHERE = {"resonant": "mjj", "region": REGION}
QUICK = WHERE | {"comparison": False, "permutations": 99, "ensemble": 1}


def z_of(result, name, decorrelation):
    return next(m.z for m in result.methods if (m.name, m.decorrelation) == (name, decorrelation))


def test_correlated_background_fools_cwola_but_not_the_default():
    result = search(dijets(40_000, seed=1), dijets(40_000, seed=2), **WHERE)
    assert result.z < 3
    assert z_of(result, "mutual information", 0) > 5
    assert not result.assumes_independence
    assert {(m.name, m.decorrelation, m.efficiency) for m in result.methods} >= {
        (name, decorrelation, efficiency)
        for name in ("anomaly cut", "bump hunt")
        for decorrelation in (0, 1)
        for efficiency in (0.1, 0.01, 0.001)
    }


def test_resonance_is_found_at_the_highest_scores_in_the_region():
    result = search(dijets(40_000, 1000, seed=1), dijets(40_000, seed=2), **QUICK)
    assert result.z > 5
    row, column = np.unravel_index(np.argmax(result.residuals), np.shape(result.residuals))
    assert row >= len(result.rows.labels) - 2
    assert 3.3 <= float(result.columns.labels[column].split()[0]) < 3.7


def test_without_a_simulation_the_result_says_that_it_assumes_independence():
    result = search(dijets(10_000, correlation=0), **QUICK)
    assert (result.classifier, result.assumes_independence) == ("CWoLa", True)
    assert "assumes" in result.notes[0]
    assert result.z < 3


def test_failed_decorrelation_is_said_plainly():
    data, simulation = (dijets(20_000, correlation=0.4, seed=seed) for seed in (1, 2))
    result = search(data, simulation, **QUICK, decorrelation=0.01)
    assert result.decorrelation.auc > 0.55
    assert result.decorrelation.text.startswith("Decorrelation failed")


def test_a_feature_that_the_simulation_gets_wrong_is_named():
    simulation = dijets(5000, seed=1)
    assert search(dijets(5000), simulation, **QUICK).notes == []
    simulation["m_light"] *= 1.2
    [note] = search(dijets(5000), simulation, **QUICK).notes
    assert "differs from the data in m_light. " in note


def test_published_recipe_tests_every_event_and_warns():
    result = search(dijets(2000), dijets(2000, seed=1), **QUICK, recipe="published-uncalibrated")
    assert result.n_events == 2000
    assert result.g == pytest.approx(2 * 2000 * result.mutual_information)
    assert "not calibrated" in result.notes[0]


def test_same_seed_gives_the_same_result_and_progress_ends_complete():
    steps = []
    first = search(dijets(2000), **QUICK, progress=lambda *step: steps.append(step))
    assert first == search(dijets(2000), **QUICK)
    assert steps == sorted(steps)
    assert steps[-1][0] == steps[-1][1]


@pytest.mark.parametrize("recipe", ["calibrated", "published-uncalibrated"])
def test_no_network_trains_on_an_event_that_it_scores(recipe, monkeypatch):
    settings = SearchSettings(**WHERE, recipe=recipe, ensemble=1, layers=[2])
    samples = [
        Events(np.arange(first, first + n, dtype=np.float32)[:, None], np.zeros(n), n // 3)
        for first, n in ((0, 1001), (1001, 777))
    ]
    folds, batches, forward = folds_of(settings), [], classifier._forward
    monkeypatch.setattr(classifier, "_forward", lambda *a: batches.append(a[1]) or forward(*a))
    classifier.Classifiers(samples, [1], folds, settings).train(lambda *_: None)
    for index, drawn in enumerate(torch.cat(batches, 1).cpu()):
        hidden = folds[index : index + 1] if settings.published else folds[index:]
        scored = {row for f in hidden for s in samples for row in s.x[f.scored(s), 0].tolist()}
        assert set(drawn.flatten().tolist()) == set(range(1778)) - scored


def test_gradients_are_those_of_autograd():
    torch.manual_seed(0)
    layers = [(torch.randn(2, a, b), torch.randn(2, 1, b)) for a, b in ((3, 5), (5, 4), (4, 1))]
    copies = [tuple(tensor.clone().requires_grad_() for tensor in layer) for layer in layers]
    x, error = torch.randn(2, 7, 3), torch.randn(2, 7, 1)
    gradients = classifier._backward(layers, classifier._forward(layers, x)[:-1], error)
    classifier._forward(copies, x)[-1].backward(error)
    for ours, theirs in zip(gradients, sum(copies, ()), strict=True):
        torch.testing.assert_close(ours, theirs.grad)


def test_text_gaps_infinities_weights_and_bounded_sidebands_are_handled():
    def untidy(seed):
        events, rng = dijets(6000, seed=seed), np.random.default_rng(seed)
        events["m_light"][:50], events["delta_m"][50:60], events["mjj"][:7] = np.nan, np.inf, np.nan
        more = {"trigger": rng.choice(["a", "b"], 6000), "weight": rng.uniform(0.5, 1, 6000)}
        return events | more | {"flat": np.ones(6000)}

    data = untidy(1)
    result = search(data, untidy(2), **QUICK, sidebands=(3.2, 3.8))
    assert result.n_region + result.n_sidebands == (abs(data["mjj"] - 3.5) <= 0.3).sum()
    assert "weight" not in result.features
    assert result.z < 3
    assert any("unweighted" in note for note in result.notes)


def test_region_at_the_end_of_the_spectrum_is_searched_with_one_sideband():
    result = search(dijets(5000, correlation=0), **QUICK | {"region": (3.6, 5)})
    assert result.z < 3
    assert result.methods[-1].note == "Too few events on one side of the region."


@pytest.mark.parametrize(
    ("n_events", "settings", "cause"),
    [
        (2000, {"region": (3300, 3700)}, "holds no event of the data: 'mjj' runs from 3.1"),
        (2000, {"region": (0, 10)}, "holds every event"),
        (2000, {"sidebands": REGION}, "holds every event of the data inside"),
        (300, {}, "needs 200 in each"),
        (0, {}, "no event with a value of 'mjj'"),
        (2000, {"resonant": "mj"}, "Did you mean 'mjj'"),
    ],
)
def test_unsearchable_events_are_refused_with_the_cause(n_events, settings, cause):
    with pytest.raises(InputError, match=cause):
        search(dijets(n_events), **QUICK | settings)


def test_resonant_column_cannot_be_a_feature():
    with pytest.raises(ValueError, match="'mjj' is listed as a feature"):
        search(dijets(2000), **WHERE, features=["mjj", "m_light"])


def test_generator_has_the_correlation_that_was_asked_for():
    events = dijets(100_000, correlation=0.3)
    assert np.corrcoef(events["mjj"], np.log(events["m_light"]))[0, 1] == pytest.approx(0.3, 0.03)


def test_lhc_olympics_example_computes_the_mass_and_orders_the_jets(tmp_path):
    path = tmp_path / "features.csv"
    names = [f"{name}j{jet}" for jet in (1, 2) for name in ("px", "py", "pz", "m", "tau1", "tau2")]
    path.write_text(",".join(names) + "\n1200,0,0,500,0.5,0.1,-1200,0,0,0,0,0\n")
    load = runpy.run_path(str(Path(__file__).parents[2] / "examples/lhc_olympics.py"))["load"]
    loaded = {name: values[0] for name, values in load(path).items()}
    assert loaded == {
        "mjj": 2.5,
        "m_light": 0,
        "delta_m": 500,
        "tau21_light": 0,
        "tau21_heavy": 0.2,
    }
