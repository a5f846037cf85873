"""What every function that takes a table shares: labels, notes and printing."""
