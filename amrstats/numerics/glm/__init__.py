"""Regression on arrays: families, random effects, fitting and inference."""
