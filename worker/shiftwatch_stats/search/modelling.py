"""Does the simulation look like the data where no signal is expected?"""

import numpy as np
import scipy

from shiftwatch_stats.sample import Column, Sample

LEVEL = 1e-4


def mismodelled(data: Sample, simulation: Sample) -> list[str]:
    """The columns that differ, by Kolmogorov-Smirnov tests with `LEVEL` shared among them."""
    differing = []
    for name, column in data.columns.items():
        both = Column.concatenate([column, simulation.columns[name]])
        values = both.values if both.kind == "text" else np.nan_to_num(both.numbers(), nan=-np.inf)
        test = scipy.stats.ks_2samp(values[: len(data)], values[len(data) :], method="asymp")
        if test.pvalue < LEVEL / len(data.columns):
            differing.append(name)
    return differing
