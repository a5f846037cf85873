"""Files and downloads, read into validated tidy tables."""
