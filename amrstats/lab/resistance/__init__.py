"""Resistance in detail: phenotypes, alerts, MICs and changes of guideline."""
