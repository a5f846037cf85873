"""What follows a map: groups, change, ranks, and where to survey."""
