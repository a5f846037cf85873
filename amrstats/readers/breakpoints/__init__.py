"""Users' tables of breakpoints."""
