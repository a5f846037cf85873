"""Bayesian regression through PyMC. Only `sampling` imports it, and only when a model is fitted."""
