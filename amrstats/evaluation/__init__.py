"""Judging any scores: discrimination, calibration, net benefit and fairness."""
