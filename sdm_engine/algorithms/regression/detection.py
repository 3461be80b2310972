"""The likelihood of single-season occupancy (MacKenzie et al. 2002), and its maximum."""

from dataclasses import dataclass

import numpy as np

from sdm_engine.base.arrays import Floats, Integers
from sdm_engine.base.errors import FitError
from sdm_engine.numerics.links import logistic


@dataclass(frozen=True, eq=False)
class DetectionHistories:
    """Designs for occupancy (sites, terms) and detection (visits, terms), each with an intercept.

    `sites` has each visit's site. Coefficients are those of occupancy, then of detection.
    """

    occupancy: Floats
    detection: Floats
    sites: Integers
    detected: Floats

    def _by_site(self, values: Floats) -> Floats:
        return np.bincount(self.sites, values, len(self.occupancy)).astype(np.float64)

    def links(self, coefficients: Floats) -> tuple[Floats, Floats]:
        count = self.occupancy.shape[1]
        return self.occupancy @ coefficients[:count], self.detection @ coefficients[count:]

    def likelihood(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each site's log likelihood, and its chance of being occupied given its history."""
        site, visit = self.links(coefficients)
        history = self._by_site(self.detected * visit - np.logaddexp(0, visit))
        occupied = history - np.logaddexp(0, -site)
        empty = np.where(self._by_site(self.detected) > 0, -np.inf, -np.logaddexp(0, site))
        either = np.logaddexp(occupied, empty)
        return either, np.exp(occupied - either)

    def derivatives(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The score, and the observed information by Louis's (1982) identity."""
        psi, p = map(logistic, self.links(coefficients))
        occupied = self.likelihood(coefficients)[1]
        count = self.occupancy.shape[1]
        residuals = self.detected - p
        site_scores = np.column_stack([self._by_site(k * residuals) for k in self.detection.T])
        score = np.r_[(occupied - psi) @ self.occupancy, occupied @ site_scores]
        both = np.hstack([self.occupancy, site_scores])
        information = -(both.T * occupied * (1 - occupied)) @ both
        information[:count, :count] += (self.occupancy.T * psi * (1 - psi)) @ self.occupancy
        weights = occupied[self.sites] * p * (1 - p)
        information[count:, count:] += (self.detection.T * weights) @ self.detection
        return score, information

    def maximum(self, ridge: float) -> tuple[Floats, Floats]:
        """Fit the coefficients and their covariance. The ridge is on the slopes only."""
        from scipy.optimize import minimize

        count = self.occupancy.shape[1]
        penalty = np.full(count + self.detection.shape[1], ridge)
        penalty[[0, count]] = 0

        def search(occupancy: float, detection: float) -> tuple[float, Floats]:
            start = np.zeros(len(penalty))
            start[[0, count]] = occupancy, detection
            result = minimize(
                lambda at: penalty @ at**2 / 2 - self.likelihood(at)[0].sum(),
                start,
                method="trust-exact",
                jac=lambda at: penalty * at - self.derivatives(at)[0],
                hess=lambda at: np.diag(penalty) + self.derivatives(at)[1],
                options={"gtol": 1e-6, "maxiter": 200},
            )
            return result.fun, result.x

        # Rare and conspicuous can fit much like widespread and elusive, so start from both.
        best = min(search(-1, 1), search(1, -1), key=lambda pair: pair[0])[1]
        score, information = self.derivatives(best)
        eigenvalues, axes = np.linalg.eigh(information + np.diag(penalty))
        if eigenvalues[0] <= 1e-14 * eigenvalues[-1] or np.abs(score - penalty * best).max() > 1e-2:
            raise FitError(
                "The visits cannot tell occupancy from detection; add repeat visits, use fewer "
                "terms or raise the ridge penalty."
            )
        return best, (axes / eigenvalues) @ axes.T
