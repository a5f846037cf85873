"""Shares on arrays: intervals, tests, ratios, ROC curves and resampling."""
