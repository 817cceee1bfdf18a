"""Simulated Z → μμ events, and what a faulty detector does to them."""

import numpy as np

FEATURES = ["pt1", "eta1", "phi1", "pt2", "eta2", "phi2"]


def dimuons(rng, n):
    """Isotropic decays of a boosted Z, with both muons above 20 GeV and within |η| < 2.4."""
    m = 3 * n + 100
    mass = np.clip(91.2 + 1.25 * rng.standard_cauchy(m), 50, 140) * rng.normal(1, 0.012, m)
    pt, rapidity, phi = rng.gamma(1.3, 8, m), rng.normal(0, 1.3, m), rng.uniform(-np.pi, np.pi, m)
    transverse = np.hypot(mass, pt)
    boost = np.array([pt * np.cos(phi), pt * np.sin(phi), transverse * np.sinh(rapidity)])
    energy = transverse * np.cosh(rapidity)
    direction = rng.standard_normal((3, m))
    at_rest = direction / np.linalg.norm(direction, axis=0) * mass / 2
    columns = []
    for muon in (at_rest, -at_rest):
        x, y, z = muon + boost * ((muon * boost).sum(0) / (mass * (energy + mass)) + 0.5)
        columns += [np.hypot(x, y), np.arcsinh(z / np.hypot(x, y)), np.arctan2(y, x)]
    events = np.array(columns)
    seen = (events[[0, 3]] > 20).all(0) & (np.abs(events[[1, 4]]) < 2.4).all(0)
    return dict(zip(FEATURES, events[:, seen][:, :n], strict=True))


def _changed(change):
    def fault(rng, n):
        events = dimuons(rng, n)
        change(rng, events)
        return events

    return fault


def _lost(chance):
    def fault(rng, n):
        events = dimuons(rng, 2 * n)
        kept = rng.random(2 * n) >= chance(events)
        return {name: column[kept][:n] for name, column in events.items()}

    return fault


def _smear(rng, events):
    events["pt1"] *= rng.normal(1, 0.04, len(events["pt1"]))


def _mix(rng, events):
    for name in FEATURES[3:]:
        events[name][:40] = np.roll(events[name][:40], 1)


def _flip(rng, events):
    events["phi2"][: len(events["phi2"]) // 10] *= -1


def _heat(rng, events):
    events["eta1"][:12], events["phi1"][:12] = rng.normal([[0.7], [1.1]], 0.02, (2, 12))


def _stick(rng, events):
    events["phi2"][:10] = 0.5


def _rescale(rng, events):
    events["pt1"] *= 1.02


def _misalign(rng, events):
    events["eta2"] += 0.08


def _dead_strip(events):
    return np.abs(events["eta1"] - 1) < 0.02


def _hole(events):
    return (np.abs(events["eta1"] - 0.4) < 0.25) & (np.abs(events["phi1"] + 1) < 0.4)


def _sagging(events):
    return 0.14 * (1 + np.sin(events["phi1"]))


# Each fault, and the features that it touches.
FAULTS = {
    "4 % smearing": (_changed(_smear), ["pt1"]),
    "40 events mixed": (_changed(_mix), FEATURES[3:]),
    "10 % sign flips": (_changed(_flip), ["phi2"]),
    "12 hot events": (_changed(_heat), ["eta1", "phi1"]),
    "10 stuck values": (_changed(_stick), ["phi2"]),
    "dead strip": (_lost(_dead_strip), ["eta1"]),
    "hole in a pair": (_lost(_hole), ["eta1", "phi1"]),
    "2 % scale": (_changed(_rescale), ["pt1"]),
    "η shifted by 0.08": (_changed(_misalign), ["eta2"]),
    "efficiency sags in φ": (_lost(_sagging), ["phi1"]),
}
