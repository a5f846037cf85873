"""Results counted by organism and drug: the antibiogram, and counts for the models."""
