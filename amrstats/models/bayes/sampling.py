"""The PyMC model, and its draws by nutpie's No-U-Turn sampler."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from joblib import effective_n_jobs
from nutpie.compiled_pyfunc import from_pyfunc
from pytensor.compile.mode import Mode
from pytensor.gradient import grad_not_implemented
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from rich.console import Console

from amrstats.models.bayes.density import evaluate
from amrstats.models.bayes.expansion import expand
from amrstats.models.bayes.posterior import Draws, Settings
from amrstats.models.bayes.priors import Priors
from amrstats.numerics.glm.likelihood import Problem
from amrstats.parallel import one_thread, progress

_TARGETS = 0.8, 0.95, 0.99
_STATISTICS = "diverging", "energy", "step_size", "n_steps"


class Density(Op):
    """The log-density and its gradient, given a point and a packed `Target`."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dscalar(), inputs[0].type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        value, outputs[1][0], *_ = evaluate(*inputs, True)
        outputs[0][0] = np.array(value)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [cotangents[0] * outputs[1], grad_not_implemented(self, 1, inputs[1])]

    def L_op(self, inputs: Any, outputs: Any, output_grads: Any) -> list[Any]:
        """PyMC 5's name for `pullback`."""
        return self.pullback(inputs, outputs, output_grads)


def build_model(packed: np.ndarray, size: int) -> pm.Model:
    with pm.Model() as model:
        point, data = pm.Flat("point", shape=size), pm.Data("target", packed)
        pm.Potential("density", Density().make_node(point, data).outputs[0])
    return model


def _for_nutpie(model: pm.Model, size: int) -> Any:
    """Let nutpie call the model through Python, as it calls JAX.

    `compile_pymc_model` would spend five seconds in every process on wrappers that Numba cannot
    cache. The density is compiled already, and releases the GIL.
    """
    (point,), logp = model.value_vars, model.logp()
    outputs: list[Any] = [logp, pytensor.grad(logp, point)]
    function = pytensor.function([point], outputs, mode=Mode("py", "fast_run"), trust_input=True)

    def for_one_chain() -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
        own = function.copy()  # a function keeps its inputs and outputs in itself

        def value_and_gradient(at: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = own(at)
            return float(value), gradient

        return value_and_gradient

    return from_pyfunc(
        size,
        for_one_chain,
        lambda *_: lambda at: {"point": at},
        [np.dtype(float)],
        [(size,)],
        ["point"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size),
    )


def attempts(
    problem: Problem,
    priors: Priors,
    groups: int,
    settings: Settings,
    *,
    n_jobs: int | None = None,
    quiet: bool = False,
) -> Iterator[Draws]:
    """Yield a sample of the posterior, and on request others, each with shorter steps."""
    with one_thread():
        target = expand(problem, priors, groups)
    size, packed = target.size, target.packed()
    with progress(None if quiet else "Compiling the model"):
        evaluate(np.zeros(size), packed, False)  # from Numba's cache, after the first time
    # No C compiler is needed.
    with pytensor.config.change_flags(cxx=""):
        compiled = _for_nutpie(build_model(packed, size), size)
    for target_accept in _TARGETS:
        trace = _run(compiled, settings, target_accept, n_jobs, quiet)
        points = np.array(trace["posterior"]["point"].to_numpy().reshape(-1, size), order="C")
        found = zip(*(evaluate(point, packed, False)[2:] for point in points), strict=True)
        coef, sd, effects = map(np.array, found)
        mean, spread = np.hsplit(coef, [len(priors.mean.df)])
        yield Draws(
            mean @ priors.mean.back.T,
            spread @ priors.dispersion.back.T,
            sd[:, None][:, : min(groups, 1)],
            effects,
            {name: trace["sample_stats"][name].to_numpy() for name in _STATISTICS},
        )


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
        cores=min(settings.chains, effective_n_jobs(n_jobs or -1)),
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
