"""Draws from the PyMC model, by nutpie's No-U-Turn sampler."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from joblib import effective_n_jobs
from pytensor.compile import SharedVariable
from pytensor.graph import ancestors, graph_replace, vectorize_graph
from rich.console import Console

from amrstats.models.bayes.model import Arrays, build_model, coordinates, describe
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
_DRAWS_AT_ONCE = 200


class _Compiled(NamedTuple):
    density: Any  # nutpie's
    parameters: Callable[..., np.ndarray]  # from rows of coordinates, and the arrays
    names: list[str]  # of the arrays that both take


_compiled: dict[Any, _Compiled] = {}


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
        compiled, arrays = _prepare(spec, _merged(problem), priors)
    density = compiled.density.with_data(**_packed(arrays))
    for target_accept in _TARGETS:
        with one_thread():
            trace = _run(density, settings, target_accept, n_jobs, quiet)
        points = trace["posterior"]["point"].to_numpy().reshape(-1, density.n_dim)
        parts = np.split(points, range(_DRAWS_AT_ONCE, len(points), _DRAWS_AT_ONCE))
        values = np.vstack([compiled.parameters(part, *arrays) for part in parts])
        coef, dispersion, theta, effects = map(np.array, np.hsplit(values, ends[:-1]))
        statistics = {name: trace["sample_stats"][name].to_numpy() for name in _STATISTICS}
        yield Draws(coef, dispersion, theta, effects, statistics)


def _prepare(
    spec: Specification, problem: Problem, priors: Priors
) -> tuple[_Compiled, list[np.ndarray]]:
    form, arrays = describe(problem, priors)
    form = form._replace(heavy_tails=True)  # a normal is a t, so one compilation serves both
    stages, factors = plan(problem, priors, _SIZE_STEP)
    coords = coordinates(spec, priors, len(problem.events))
    key = form, stages, (size := int(factors["sections"].sum()))
    numbers = arrays | factors | {name: np.array(len(labels)) for name, labels in coords.items()}
    if key not in _compiled:
        # nutpie compiles the density by Numba. The little else runs in Python: no C compiler.
        with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"):
            graphs = whitened(build_model(form, arrays, coords), stages, factors)
            _compiled[key] = _compile(*graphs, numbers, size)
    return _compiled[key], [numbers[name] for name in _compiled[key].names]


def _packed(arrays: list[np.ndarray]) -> Arrays:
    """Join the data, since nutpie's time to compile grows with the square of the arrays' number."""
    return {
        "numbers": np.concatenate([array.ravel() for array in arrays], dtype=float),
        "sizes": np.array([[array.size, *np.atleast_2d(array).shape] for array in arrays]).T,
    }


def _compile(point: Any, logp: Any, values: Any, numbers: Arrays, size: int) -> _Compiled:
    logp = _without_constants(logp, point)
    shared: list[Any] = [
        node for node in ancestors([logp, values]) if isinstance(node, SharedVariable)
    ]
    names = [str(node.name) for node in shared]
    with pm.Model(model=None, check_bounds=False) as model:
        packed, sizes = (pm.Data(*item) for item in _packed([numbers[n] for n in names]).items())
        swaps = {point: pm.Flat("point", shape=size)}
        for i, part in enumerate(pt.split(packed, sizes[0], n_splits=len(shared))):
            ndim = shared[i].ndim
            part = (
                part[0] if ndim == 0 else part if ndim == 1 else part.reshape(sizes[1:, i], ndim=2)
            )
            swaps[shared[i]] = part.astype(shared[i].dtype)
        pm.Potential("posterior", graph_replace(logp, swaps, strict=False))
    points, inputs = (
        pt.matrix(),
        [pt.tensor(dtype=node.dtype, shape=node.type.shape) for node in shared],
    )
    batch = vectorize_graph(values, {point: points, **dict(zip(shared, inputs, strict=True))})
    parameters = pytensor.function(
        [points, *inputs], batch, on_unused_input="ignore", allow_input_downcast=True
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Loop fusion failed")  # a user can do nothing about it
        return _Compiled(nutpie.compile_pymc_model(model), parameters, names)


def _without_constants(logp: Any, point: Any) -> Any:
    """Drop the log-gamma terms of the data alone, as in binomial coefficients: they cost time."""
    terms: list[Any] = [
        node
        for node in ancestors([logp])
        if node.owner and node.owner.op == pt.gammaln and point not in ancestors([node])
    ]
    return graph_replace(
        logp, {term: term.owner.inputs[0].zeros_like(term.dtype) for term in terms}
    )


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
