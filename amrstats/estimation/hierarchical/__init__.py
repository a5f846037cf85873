"""The default method: one model for all pairs, in which similar countries inform each other.

`terms` says what the model is, in the parts that `structure` defines. `priors`, `series`, `tree`
and `model` give its marginal likelihood; `fit` maximises that, `predict` extends the fit to every
country, and `method` joins it to a survey. `profile_prior` is what other surveys have shown.
"""
