"""Regression and discriminant methods. `regress` is public, for a design matrix of one's own."""

from sdm_engine.algorithms.regression.estimation import regress

__all__ = ["regress"]
