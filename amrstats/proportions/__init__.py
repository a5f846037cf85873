"""Prevalence, its intervals, and comparisons between groups."""
