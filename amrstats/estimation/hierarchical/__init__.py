"""The default method: one model for all pairs, in which similar countries inform each other."""
