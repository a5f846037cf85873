"""From a measurement to a call, and what a call means: breakpoints and expert rules."""
