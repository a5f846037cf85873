"""Risks of resistance for one isolate or patient.

The public calls stand here. Their steps are `data`, `guard`, `fit` (with `learners`) and `report`.
"""
