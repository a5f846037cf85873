"""Step 3: training on some rows, and judging on others."""
