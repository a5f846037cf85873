"""`amrstats dashboard`: clicks in, calls out."""
