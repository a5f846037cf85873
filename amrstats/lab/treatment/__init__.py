"""Choosing a drug: rankings, the cover of regimens, and outcomes for risk models."""
