"""Treatment policies: the `rule`, the `held_out` risks that it is tried on, and its `scoring`."""
