"""Step 4: describing data and models, which changes neither."""
