"""A hospital's surveillance: admissions, incidence, deaths and files for GLASS."""
