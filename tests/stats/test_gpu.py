"""The CUDA path against the CPU's results. Workers of both kinds share one stored model.

Without a card, the tests that can do so run on a stand-in.
"""

import contextlib
import gc
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import torch

from benchmarks.validate.dimuons import dimuons
from benchmarks.validate.tools import t_of
from shiftwatch_stats.encoded import Encoded
from shiftwatch_stats.engine import Calibration, Fit, Model, judge, judge_window, prepare, simulate
from shiftwatch_stats.plan import Rung
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.settings import Settings
from shiftwatch_stats.solving import solve
from shiftwatch_stats.toys import Simulation
from tests.stats.oracle import agrees
from tests.stats.stand_in import stand_in_card

REAL = torch.cuda.is_available()
needs_real_card = pytest.mark.skipif(not REAL, reason="There is no CUDA GPU.")

SIZE = 20_000
# The stand-in checks where tensors are, for which a small model will do.
SMALLER = {} if REAL else {"centres": 30, "widths": [1, 30], "features": ["pt1", "eta1"]}
REFERENCES = {
    "plain": ({}, {}),
    "weighted": ({"weight": np.linspace(0.5, 1, SIZE)}, {}),
    "rows in events": ({"event": np.arange(SIZE) // 3}, {}),
    "runs and a tolerance": (
        {"run": np.arange(SIZE) % 8},
        {"tolerances": {"pt1": {"scale": 0.01}}},
    ),
    "rate": ({}, {"expected_events": 1000}),
    "converged": ({}, {"newton_steps": 0}),
    "tiny penalty": ({}, {"penalty": 5e-8}),
}


@pytest.fixture(autouse=True)
def card():
    with contextlib.nullcontext() if REAL else stand_in_card():
        yield


def without_gpu():
    return mock.patch.object(torch.cuda, "is_available", return_value=False)


def on_both(kind, prepared_on=contextlib.nullcontext):
    columns, settings = REFERENCES[kind]
    reference = Sample.of(dimuons(np.random.default_rng(0), SIZE) | columns)
    with prepared_on():
        stored = prepare(reference, Settings(toys=200, window=2, **SMALLER, **settings)).to_bytes()
    with without_gpu():
        cpu = Model.from_bytes(stored)
    gpu = Model.from_bytes(stored)
    assert (cpu.family.device.type, gpu.family.device.type) == ("cpu", "cuda")
    return cpu, gpu


def batch_of(size, gain=1):
    events = dimuons(np.random.default_rng(size), size)
    return Sample.of(events | {"pt1": events["pt1"] * gain})


def kernel_t(model, batch):
    return [float(s.t) for s in solve(model.family, Encoded(model.family, batch), len(batch))]


@pytest.mark.parametrize("batches", [1, 2])
@pytest.mark.parametrize("kind", REFERENCES)
def test_a_seed_gives_the_same_toys_on_both(kind, batches):
    rung = Rung(size=1000, batches=batches, rate=kind == "rate")
    models = on_both(kind)
    cpu, gpu, again = (
        Simulation(model.family, rung).run(300 // batches, np.random.default_rng(1)).t
        for model in (*models, models[1])
    )
    assert agrees(gpu, cpu).all()
    assert np.array_equal(gpu, again)


@pytest.mark.parametrize("kind", REFERENCES)
def test_a_fault_gets_the_same_verdict_and_window_on_both(kind):
    cpu, gpu = on_both(kind, prepared_on=without_gpu)
    calibration = Calibration()
    for batches in (1, 2):
        for rung in gpu.plan.rungs_around(1000, batches, rate=kind == "rate"):
            calibration.add(rung, 0, [simulate(gpu, chunk) for chunk in gpu.plan.stages(rung)[0]])
    theirs, ours = (judge(model, calibration, batch_of(1000, 1.15)) for model in (cpu, gpu))
    assert agrees(t_of(ours.result), t_of(theirs.result)).all()
    assert judge(gpu, calibration, batch_of(1000, 1.15)).result == ours.result
    assert ours.result.z == pytest.approx(theirs.result.z, rel=0.02)
    assert ours.result.findings[0].features == theirs.result.findings[0].features
    assert ours.details().events[0].row == theirs.details().events[0].row

    stored = [theirs.fit.to_bytes(), judge(gpu, calibration, batch_of(999)).fit.to_bytes()]
    with without_gpu():
        on_cpu = judge_window(cpu, calibration, list(map(Fit.from_bytes, stored)))
    on_gpu = judge_window(gpu, calibration, list(map(Fit.from_bytes, stored)))
    assert agrees(t_of(on_gpu), t_of(on_cpu)).all()


@needs_real_card
def test_a_replay_keeps_nothing_of_other_batches_monitors_or_threads():
    pairs = [on_both("plain"), on_both("weighted")]
    batches = [batch_of(*each) for each in ((1024,), (50,), (1025,), (700, 1.2), (3000, 3))]
    cases = [(*pair, batch) for batch in batches for pair in pairs]
    first = [kernel_t(gpu, batch) for _, gpu, batch in cases]
    assert agrees(first, [kernel_t(cpu, batch) for cpu, _, batch in cases]).all()
    with ThreadPoolExecutor(4) as threads:
        again = list(threads.map(lambda case: kernel_t(*case[1:]), cases[::-1] * 3))
    assert again == first[::-1] * 3


@needs_real_card
def test_a_model_takes_its_recordings_with_it():
    def held_after_a_batch():
        kernel_t(on_both("plain")[1], batch_of(4000))
        gc.collect()
        torch.cuda.empty_cache()
        return torch.cuda.memory_allocated()

    first = held_after_a_batch()
    assert held_after_a_batch() == held_after_a_batch() <= first


def test_the_card_refuses_tensors_from_the_cpu_and_numpy():
    on_card = torch.ones(2).to("cuda")
    with pytest.raises(RuntimeError, match="device"):
        on_card[:] + torch.ones(2)
    with pytest.raises(TypeError, match="cuda"):
        np.asarray(on_card * 2)
