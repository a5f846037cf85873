"""Which isolates count: first isolates, origins, periods and groups of organisms."""
