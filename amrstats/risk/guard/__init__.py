"""Step 2: refusing predictors that would give the answer away."""
