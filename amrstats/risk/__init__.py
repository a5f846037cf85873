"""Prediction for one isolate or patient: learners, validation, explanation and history."""
