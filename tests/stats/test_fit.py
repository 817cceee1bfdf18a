"""The fast fit against the plain float64 oracle."""

import numpy as np
import pytest
import torch
from cachetools import LRUCache

from benchmarks.validate.dimuons import dimuons
from benchmarks.validate.tools import Monitor, t_of
from benchmarks.workloads import WORKLOADS, five_features
from shiftwatch_stats import encoded, pool
from shiftwatch_stats.basis import Kernel, prepare_basis
from shiftwatch_stats.deal import Dealer
from shiftwatch_stats.encoded import Encoded
from shiftwatch_stats.engine import prepare
from shiftwatch_stats.family import Family
from shiftwatch_stats.plan import Rung
from shiftwatch_stats.products import Shared
from shiftwatch_stats.replaying import fixed_fit, padded
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import Settings
from shiftwatch_stats.solving import solve
from shiftwatch_stats.spanning import spanning
from shiftwatch_stats.toys import Simulation
from tests.stats.oracle import Oracle, agrees


def live_t(family, batch, expected=None):
    sample = Sample.of(batch)
    return [float(s.t) for s in solve(family, Encoded(family, sample), expected or len(sample))]


def oracle_of(family, reference=None):
    events, kernel = reference or family.events, family.bases[0].kernel
    points, centres = family.scaling.apply(events.sample), kernel.centres.cpu().numpy()
    return Oracle(points, centres, kernel.width, family.settings.penalty, events.weights)


def scaled(family, batch):
    return family.scaling.apply(Sample.of(batch))


@pytest.mark.parametrize("name", ["expo", "tube", "mid"])
def test_t_agrees_with_the_oracle_on_the_workloads(name):
    workload, rng = WORKLOADS[name], np.random.default_rng(0)
    reference, centres = workload.samples(rng)
    # The narrowest and the widest kernel; the speed benchmark checks them all.
    widths = sorted({workload.widths[0], workload.widths[-1]})
    family = workload.prepare(reference, centres, widths=widths, scan=False).family
    batches = [workload.draw(rng, workload.n) * gain for gain in (1, 1, 1.1)]
    found = np.array([live_t(family, batch) for batch in batches])
    for width, t in zip(widths, found.T, strict=True):
        oracle = Oracle(scaled(family, reference), scaled(family, centres), width, workload.penalty)
        assert agrees(t, [oracle.t(scaled(family, batch)) for batch in batches]).all()


@pytest.mark.parametrize(("steps", "oracle_steps"), [(1, 1), (2, 2), (0, 20)])
@pytest.mark.parametrize("weighted", [False, True])
def test_newton_steps_rates_and_weights_agree_with_the_oracle(steps, oracle_steps, weighted):
    rng = np.random.default_rng(1)
    reference = {"x": rng.normal(size=6000), "y": rng.exponential(size=6000)}
    if weighted:
        reference["weight"] = rng.uniform(0.2, 1, 6000)
    settings = Settings(widths=[1.0], newton_steps=steps, penalty=1e-5)
    family = prepare(Sample.of(reference), settings).family
    batch = {"x": rng.normal(0.2, 1, 500), "y": rng.exponential(size=500)}
    truth = oracle_of(family).t(scaled(family, batch), 450, oracle_steps)
    assert agrees(live_t(family, batch, 450), truth)


@pytest.mark.parametrize("steps", [2, 0])
@pytest.mark.parametrize("width", [1.6, 2.3])
def test_further_steps_on_gross_faults_agree_with_the_oracle_in_any_order_of_rows(width, steps):
    rng = np.random.default_rng(0)
    settings = Settings(widths=[width], newton_steps=steps)
    family = prepare(Sample.of(dimuons(rng, 20_000)), settings).family
    oracle = oracle_of(family)
    for gain in (1.15, 1.3, 3):
        batch = dimuons(rng, 1000)
        batch["pt1"] *= gain
        backwards = {name: column[::-1] for name, column in batch.items()}
        found = live_t(family, batch) + live_t(family, backwards)
        assert agrees(found, oracle.t(scaled(family, batch), steps=steps or 15)).all()


def test_a_window_too_large_to_keep_has_the_same_t_and_keeps_its_newest(monkeypatch):
    rng = np.random.default_rng(3)
    monitor = Monitor(rng.normal(size=(6000, 2)), Settings(widths=[1, 2], window=4, toys=100))
    fits = [monitor.judge(rng.normal(size=(250, 2))).fit for _ in range(4)]
    roomy = t_of(monitor.window(fits))
    size = Encoded(monitor.model.family, fits[0].sample).nbytes
    monkeypatch.setattr(encoded, "_recent", recent := LRUCache(2 * size, lambda each: each.nbytes))
    assert t_of(monitor.window(fits)) == pytest.approx(roomy, abs=1e-3)
    kept = dict(recent)
    monitor.window(fits)
    assert [key for _, key in kept] == [fit.key for fit in fits[2:]]
    assert dict(recent) == kept


def test_a_tiny_penalty_is_still_accurate():
    rng = np.random.default_rng(2)
    family = prepare(Sample.of(five_features(rng, 4000)), Settings(widths=[3], penalty=1e-9)).family
    batch = five_features(rng, 400)
    assert agrees(live_t(family, batch), oracle_of(family).t(scaled(family, batch)))


def test_a_window_of_unequal_batches_agrees_with_the_oracle():
    rng = np.random.default_rng(3)
    monitor = Monitor(
        rng.normal(size=(6000, 2)), Settings(widths=[1], window=4, toys=100, scan=False)
    )
    batches = [rng.normal(0.1, 1, (size, 2)) for size in (200, 260, 300)]
    window = monitor.window([monitor.judge(batch).fit for batch in batches])
    family = monitor.model.family
    assert agrees(t_of(window), oracle_of(family).aggregated([scaled(family, b) for b in batches]))


@pytest.mark.parametrize(
    ("rung", "steps"),
    [
        (Rung(size=250), 1),
        (Rung(size=1000, rate=True), 1),
        (Rung(size=250), 0),
        (Rung(size=250, batches=3), 1),
    ],
)
def test_a_toy_is_the_oracles_t_against_the_reference_without_it(rung, steps):
    rng = np.random.default_rng(4)
    settings = Settings(widths=[1.5], scan=False, penalty=1e-5, newton_steps=steps)
    family = prepare(Sample.of(rng.normal(size=(6000, 2))), settings).family
    deal = Dealer(family.events, family.pool_start, rung).deal(rng, 20)
    t = Simulation(family, rung).statistics(deal).t[:, 0]
    for found, hands in zip(
        t[-3:], deal.hands.reshape(-1, *deal.hands.shape[2:])[-3:], strict=True
    ):
        toys = [rows[rows >= 0] for rows in deal.rows[hands].reshape(rung.batches, -1)]
        rest = family.events.take(np.setdiff1d(np.arange(6000), np.concatenate(toys)))
        oracle = oracle_of(family, rest)
        # The toys keep the penalty that a live batch has, against the whole reference.
        oracle.penalty *= (6000 + rung.size) / (len(rest) + rung.size)
        batches = [scaled(family, family.events.sample.take(rows)) for rows in toys]
        truth = oracle.aggregated(batches, rung.size if rung.rate else None, steps or 20)
        assert abs(found - truth) < 0.3 + 0.02 * abs(truth)


def test_running_out_of_device_memory_gives_the_same_toys_in_smaller_slices(monkeypatch):
    reference = Sample.of(np.random.default_rng(5).normal(size=3000))
    simulation = Simulation(prepare(reference, Settings(widths=[1])).family, Rung(size=250))
    whole = simulation.run(100, np.random.default_rng(6)).t
    statistics = simulation.statistics

    def cramped(deal):
        if len(deal.hands) > 2:
            raise torch.OutOfMemoryError
        return statistics(deal)

    monkeypatch.setattr(simulation, "statistics", cramped)
    assert simulation.run(100, np.random.default_rng(6)).t == pytest.approx(whole, abs=0.05)


@pytest.mark.parametrize("kernels_kept", [0, 1])
def test_a_permutation_is_the_same_however_much_of_its_pool_is_kept(kernels_kept, monkeypatch):
    rng = np.random.default_rng(6)
    events = prepare(Sample.of(rng.normal(size=(4000, 2))), Settings()).family.events
    family = Family.prepare(events, Settings(widths=[1, 2]), choose_from=1000, pool_start=0)

    def toys():
        pool.release_memory()
        return Simulation(family, Rung(size=2000)).run(50, np.random.default_rng(6)).t

    all_kept = toys()
    room = kernels_kept * len(events) * (family.probe_features[0].shape[1] + 8)
    monkeypatch.setattr(pool, "spare_numbers", lambda _: room)
    assert toys() == pytest.approx(all_kept, abs=0.01)
    assert len(pool.Pool.of(family)._all_features) == kernels_kept


@pytest.mark.parametrize(("features", "width"), [(1, 0.7), (1, 1.3), (3, 0.55)])
def test_the_spectrum_is_exact_to_far_below_the_penalty(features, width):
    """A batch of several times its reference multiplies any error in Λ by 70 against λ."""
    points = torch.from_numpy(np.random.default_rng(7).exponential(size=(30_000, features)))
    shares = torch.full((len(points),), 1 / len(points), dtype=torch.float64)
    basis, _ = prepare_basis(width, points[:600], points, shares, Settings(penalty=1e-6))
    phi = basis.features(points).double()
    error = phi.T @ phi / len(points) - basis.second_moment.diag()
    assert torch.linalg.matrix_norm(error[1:, 1:], 2) < 5e-8


def test_a_fit_that_diverges_gives_no_t():
    rng = np.random.default_rng(8)
    family = prepare(Sample.of(rng.normal(size=1000)), Settings(widths=[1])).family
    with pytest.raises(FloatingPointError, match="diverged"):
        live_t(family, rng.normal(size=100), expected=np.inf)


@pytest.mark.parametrize("rows", [5, 600, 601])
@pytest.mark.parametrize("threads", [1, 3])
def test_products_shared_between_threads_are_the_plain_ones(rows, threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    rng = np.random.default_rng(9)
    matrix, right, left = (
        torch.from_numpy(rng.random(s)) for s in ((rows, 500), (1, 500), (1, rows))
    )
    assert torch.allclose(Shared(matrix).times(right), right @ matrix.T)
    assert torch.allclose(Shared(matrix).transposed_times(left), left @ matrix)


def test_the_probe_leaves_t_well_within_its_limit_for_a_narrow_kernel():
    rng = np.random.default_rng(10)
    reference = Sample.of(five_features(rng, 40_000))
    family = prepare(reference, Settings(widths=[1.3], centres=500)).family
    at_reference = family.bases[0].features(family.points(reference)).double()
    errors = []
    for _ in range(20):
        [found] = solve(family, Encoded(family, Sample.of(five_features(rng, 2000))), 2000)
        exact = 2000 * (at_reference @ found.theta[0].double()).expm1().mean()
        errors.append(float(2 * (found.reference_term.cpu() - exact.cpu()) / found.t.cpu()))
    assert np.sqrt(np.mean(np.square(errors))) < 0.0025


@pytest.mark.parametrize("penalty", [1e-6, 1e-8])
def test_a_padded_fit_of_fixed_length_is_the_usual_one_or_says_that_it_is_not(penalty):
    rng = np.random.default_rng(11)
    settings = Settings(widths=[1.5], penalty=penalty)
    family = prepare(Sample.of(five_features(rng, 5000)), settings).family
    batch = five_features(rng, 300) * 1.1
    points = family.points(Sample.of(batch))
    values = padded(points, points.new_tensor([280, family.ridge(300)]), 512)
    data_term, reference_term = fixed_fit(family, 0, 60, values)[:2].tolist()
    assert agrees(2 * (data_term - reference_term), live_t(family, batch, 280))
    assert fixed_fit(family, 0, 2, values).isnan().all()


@pytest.mark.parametrize("rung", [Rung(size=250, rate=True), Rung(size=250, batches=2)])
def test_deals_side_by_side_give_the_toys_that_each_gives_alone(rung):
    rng = np.random.default_rng(12)
    family = prepare(Sample.of(rng.normal(size=(4000, 2))), Settings(widths=[1])).family
    dealer, simulation = Dealer(family.events, family.pool_start, rung), Simulation(family, rung)
    deals = [dealer.deal(rng, windows) for windows in (1000, 9, 1000)]
    for deal, found in zip(deals, simulation.together(deals), strict=True):
        assert found.t == pytest.approx(simulation.statistics(deal).t, abs=0.1)


@pytest.mark.parametrize(("features", "width"), [(1, 0.1), (4, 0.8), (4, 3)])
@pytest.mark.parametrize("count", [300, 1600])
def test_the_kept_centres_span_all_the_others(count, features, width):
    centres = torch.from_numpy(np.random.default_rng(13).normal(size=(count, features)).round(2))
    kernel = Kernel(width, centres, double=True)
    kept, lower = spanning(kernel, centres)
    rows = kernel(centres[kept])
    assert torch.allclose(lower @ lower.T, rows[:, kept], rtol=0, atol=1e-12)
    explained = torch.linalg.solve_triangular(lower, rows, upper=False).square().sum(0)
    assert explained.min() > 1 - 5.1e-9
    assert lower.diagonal().square().min() > 5e-9


def test_a_kernel_keeps_its_digits_beside_a_common_far_off_value():
    """The sentinel sets the unit, and the real values' widths are 1e-10 of their distance to 0."""
    rng = np.random.default_rng(14)
    reference, batch = (
        np.where(rng.random(n) < 0.2, -9e9, rng.normal(mean, 1, n))
        for n, mean in ((4000, 0), (400, 0.3))
    )
    family = prepare(Sample.of(reference), Settings()).family
    assert family.bases[0].kernel.width < 1e-9
    assert agrees(live_t(family, batch)[0], oracle_of(family).t(scaled(family, batch)))
