"""Surveillance counts, as their publishers and users lay them out."""
