"""Regression on MICs."""
