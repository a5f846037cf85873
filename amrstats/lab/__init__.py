"""MIC interpretation, first isolates and antibiograms."""
