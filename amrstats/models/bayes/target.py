"""A model in the form that the compiled density reads."""

from typing import NamedTuple

import numpy as np

LINK_CODES = {"logit": 0, "probit": 1, "cloglog": 2}


class Target(NamedTuple):
    """The rows, the priors (as in `Block`), and an expansion of the posterior at its mode.

    The coefficients are standardised: the mean's, then the dispersion's. In them the expansion is
    `pull @ x - x @ information @ x / 2`, which includes the priors whose scales are fixed.
    """

    design: np.ndarray
    dispersion: np.ndarray
    loadings: np.ndarray
    information: np.ndarray
    coupling: np.ndarray  # the information between each group and the coefficients
    root: np.ndarray  # Cholesky's, of the coefficients' precision at the mode

    events: np.ndarray
    trials: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    groups: np.ndarray

    centre: np.ndarray
    scale: np.ndarray
    df: np.ndarray
    shrunk: np.ndarray  # positions

    pull: np.ndarray
    group_information: np.ndarray
    group_pull: np.ndarray
    constants: np.ndarray  # the link's code, the SD's mode and prior, log global scale, slab

    @property
    def size(self) -> int:
        """The number of coordinates."""
        scaled = len(self.coupling), len(self.shrunk)
        return len(self.pull) + sum(count + 1 for count in scaled if count)

    def packed(self) -> np.ndarray:
        """Join the arrays, after each one's start, end and shape.

        One array is a single input to the PyMC model, and quick for Numba to take at each call.
        """
        ends = 4 * len(self) + np.cumsum([array.size for array in self])
        header = [
            (end - array.size, end, len(array), array.shape[-1])
            for array, end in zip(self, ends, strict=True)
        ]
        return np.concatenate([np.ravel(header), *(array.ravel() for array in self)], dtype=float)
