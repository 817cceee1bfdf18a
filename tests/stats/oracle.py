"""The NPLM fit written plainly in float64, on every reference event and every centre."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit


class Oracle:
    def __init__(self, reference, centres, width, penalty, weights=None):
        self.centres, self.width, self.penalty = centres, width, penalty
        values, vectors = np.linalg.eigh(self.kernel(centres))
        # Directions this small are rounding noise in K_MM.
        kept = values > 1e-13 * len(centres)
        self.whitening = vectors[:, kept] / np.sqrt(values[kept])
        self.reference = self.features(reference)
        self.shares = np.ones(len(reference)) if weights is None else weights
        self.shares = self.shares / self.shares.sum()
        self.second_moment = (self.reference.T * self.shares) @ self.reference

    def kernel(self, points):
        return np.exp(-cdist(points, self.centres, "sqeuclidean") / (2 * self.width**2))

    def features(self, points):
        parts = np.array_split(points, len(points) // 4096 + 1)
        return np.concatenate([self.kernel(part) @ self.whitening for part in parts])

    def fit(self, data, expected=None, steps=1):
        """θ after this many Newton steps from f = 0."""
        data, w = self.features(data), (expected or len(data)) * self.shares
        ridge = self.penalty * (len(self.reference) + len(data))
        theta = np.zeros(data.shape[1])
        for step in range(steps):
            at_data, at_reference = expit(data @ theta), expit(self.reference @ theta)
            gradient = data.T @ (at_data - 1) + self.reference.T @ (w * at_reference)
            hessian = (data.T * at_data * (1 - at_data)) @ data + ridge * np.eye(len(theta))
            if step == 0:
                hessian += w.sum() / 4 * self.second_moment
            else:
                slopes = w * at_reference * (1 - at_reference)
                hessian += (self.reference.T * slopes) @ self.reference
            theta = theta - np.linalg.solve(hessian, gradient + ridge * theta)
        return theta

    def t(self, data, expected=None, steps=1):
        return self.aggregated([data], expected, steps)

    def aggregated(self, batches, expected=None, steps=1, tested=None):
        thetas = np.column_stack([self.fit(batch, expected, steps) for batch in batches])
        sizes = np.array([expected or len(batch) for batch in batches])

        def merged(features):
            return np.log(np.exp(features @ thetas) @ sizes / sizes.sum())

        data = sum(merged(self.features(batch)).sum() for batch in batches[:tested])
        return 2 * (data - sizes[:tested].sum() * self.shares @ np.expm1(merged(self.reference)))


def agrees(t, truth):
    """Within 1 %, or 0.3."""
    return np.abs(np.subtract(t, truth)) <= np.maximum(0.01 * np.abs(truth), 0.3)
