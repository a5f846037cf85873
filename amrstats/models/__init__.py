"""Formula models and the verbs that work on their fits."""
