"""Draws from the PyMC model, by nutpie's No-U-Turn sampler."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from joblib import effective_n_jobs
from pytensor.graph import ancestors, graph_replace
from pytensor.tensor.sharedvar import TensorSharedVariable
from rich.console import Console

from amrstats.models.bayes.covariance import Arrays
from amrstats.models.bayes.model import build_model, coordinates, describe
from amrstats.models.bayes.operators import LogGamma, packed, unpacked
from amrstats.models.bayes.pointwise import alike
from amrstats.models.bayes.posterior import Draws, Settings
from amrstats.models.bayes.priors import Priors
from amrstats.models.bayes.whitening import plan, whitened
from amrstats.models.specification import Rows, Specification
from amrstats.numerics.glm.likelihood import Problem
from amrstats.parallel import one_thread, progress

_TARGETS = 0.8, 0.95, 0.99
_STATISTICS = "diverging", "energy", "step_size", "n_steps"
# Compiling takes longer than sampling a small model. So the coordinates are rounded up to a
# multiple of this, and models of one form and about one size share a compilation.
_SIZE_STEP = 64

_compiled: dict[Any, Any] = {}


def attempts(
    spec: Specification,
    problem: Problem,
    priors: Priors,
    settings: Settings,
    *,
    n_jobs: int | None = None,
    quiet: bool = False,
) -> Iterator[Draws]:
    """Yield a sample of the posterior, and on request others, each with shorter steps."""
    random = problem.random
    ends = np.cumsum([spec.mean.width, spec.dispersion.width, random.n_theta, random.size])
    with one_thread(), progress(None if quiet else "Compiling the model"):
        density = _prepare(spec, _merged(problem), priors)
    for target_accept in _TARGETS:
        with one_thread():
            trace = _run(density, settings, target_accept, n_jobs, quiet)
        values = trace["posterior"]["values"].to_numpy().reshape(-1, density.n_dim)
        coef, dispersion, theta, effects = map(np.array, np.hsplit(values, ends)[:4])
        statistics = {name: trace["sample_stats"][name].to_numpy() for name in _STATISTICS}
        yield Draws(coef, dispersion, theta, effects, statistics)


def _prepare(spec: Specification, problem: Problem, priors: Priors) -> Any:
    """Return nutpie's compiled model, with this fit's numbers."""
    form, arrays = describe(problem, priors)
    # A normal is a t, and no weights are weights of 1, so one compilation serves for both.
    form = form._replace(heavy_tails=True, weighted=form.dispersed)
    stages, factors = plan(problem, priors, _SIZE_STEP)
    coords = coordinates(spec, priors, len(problem.events))
    numbers = arrays | factors | {name: len(labels) for name, labels in coords.items()}
    key = form, stages, (size := factors["spare_coordinates"].shape[1])
    if key not in _compiled:
        data = unpacked(numbers)
        matrices = {name: data[name] for name in arrays if arrays[name].ndim == 2}
        # nutpie compiles the density by Numba. The little else runs in Python: no C compiler.
        with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
            model = build_model(form, arrays, coords, matrices)
            _compiled[key] = _compile(*whitened(model, stages, data), data, size)
    return _compiled[key].with_data(**packed(numbers))


def _compile(point: Any, logp: Any, values: Any, data: Arrays, size: int) -> Any:
    logp = _streamlined(logp, point)
    with pm.Model(model=None, check_bounds=False) as model:
        swaps = {point: pm.Flat("point", shape=size)}
        node: Any
        for node in ancestors([logp, values]):
            if isinstance(node, TensorSharedVariable) and node.name in data:
                vector = data[node.name].astype(node.dtype)
                swaps[node] = vector if node.ndim else vector[0]
        logp, values = graph_replace([logp, values], swaps)
        pm.Potential("posterior", logp)
        pm.Deterministic("values", values)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Loop fusion failed")  # a user can do nothing about it
        return nutpie.compile_pymc_model(model)


def _streamlined(logp: Any, point: Any) -> Any:
    """Use `LogGamma`, and drop what depends on the data alone.

    That is the binomial coefficients, and PyMC's test for a count below 0 or above its trials.
    """
    swaps = {}
    term: Any
    for term in ancestors([logp]):
        if term.owner and term.owner.op in (pt.gammaln, pt.or_):
            if point not in ancestors([term]):
                swaps[term] = term.owner.inputs[0].zeros_like(term.dtype)
            elif term.owner.op == pt.gammaln:
                swaps[term] = LogGamma()(*term.owner.inputs)[0]
    return graph_replace(logp, swaps)


def _merged(problem: Problem) -> Problem:
    """Turn equal binomial rows into weights: isolates with a few factors are mostly repeats."""
    if problem.dispersion.size:
        return problem
    kind, first = alike(Rows.of(problem), problem.events, problem.trials)
    return replace(problem.rows(first), weights=np.bincount(kind, problem.weights))


def _run(
    compiled: Any, settings: Settings, target_accept: float, n_jobs: int | None, quiet: bool
) -> Any:
    console = Console(stderr=True)
    # Left to block, nutpie would answer Ctrl-C with part of a sample, as if it were the whole.
    running = nutpie.sample(
        compiled,
        draws=settings.draws,
        tune=settings.tune,
        chains=settings.chains,
        cores=min(settings.chains, effective_n_jobs(n_jobs)),
        seed=int(np.random.SeedSequence(settings.seed).generate_state(1)[0]),
        target_accept=target_accept,
        save_warmup=False,
        progress_bar=not quiet and (console.is_terminal or console.is_jupyter),
        blocking=False,
    )
    try:
        return running.wait()
    except KeyboardInterrupt:
        running.cancel()
        raise
