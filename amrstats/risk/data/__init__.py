"""Step 1: a user's tables as arrays, with nothing yet learnt from them."""
