"""Small event files."""

import numpy as np
import pandas as pd


def csv_bytes(**columns):
    return pd.DataFrame(columns).to_csv(index=False, float_format="%.7g").encode()


def expo_csv(n_events, seed, scale=1.0):
    """One falling feature, `x`. A scale other than 1 is a fault."""
    return csv_bytes(x=np.random.default_rng(seed).exponential(scale, n_events))
