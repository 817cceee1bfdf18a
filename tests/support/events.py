"""Small event files."""

import io

import numpy as np


def csv_bytes(**columns):
    text = io.BytesIO()
    table = np.column_stack(list(columns.values()))
    np.savetxt(text, table, fmt="%.7g", delimiter=",", header=",".join(columns), comments="")
    return text.getvalue()


def expo_csv(n_events, seed, scale=1.0):
    """One falling feature, `x`. A scale other than 1 is a fault."""
    return csv_bytes(x=np.random.default_rng(seed).exponential(scale, n_events))
