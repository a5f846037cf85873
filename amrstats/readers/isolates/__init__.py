"""Laboratories' exports."""
