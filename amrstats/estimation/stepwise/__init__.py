"""The method of Oldenkamp et al. (2021): a regression on components for each pathogen."""
