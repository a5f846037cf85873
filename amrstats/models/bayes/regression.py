"""`bayes_bbglm` and `bayes_logistic`."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from amrstats.checks import check_whole, listed
from amrstats.errors import InputError, warn
from amrstats.models.bayes.posterior import Draws, Settings, complaint, diagnose, worth_repeating
from amrstats.models.bayes.priors import Chosen, Priors, assign_priors, draw_priors, side_effects
from amrstats.models.bayes.results import BayesianRegression
from amrstats.models.fits import Totals
from amrstats.models.notes import levels_within
from amrstats.models.specification import Sample, Specification, specify
from amrstats.parallel import one_thread

MAX_VALUES = 100_000_000  # draws of all parameters


def bayes_bbglm(
    formula: str,
    data: pd.DataFrame,
    trials: str | None = None,
    *,
    dispersion: str | None = "~ 1",
    weights: str | None = None,
    offset: str | None = None,
    link: str = "logit",
    priors: Chosen | None = None,
    dispersion_priors: Chosen | None = None,
    prior_only: bool = False,
    draws: int = 1000,
    tune: int = 300,
    chains: int = 4,
    seed: int = 0,
    n_jobs: int | None = None,
) -> BayesianRegression:
    """Sample the posterior of a beta-binomial regression.

    Parameters
    ----------
    formula, data, trials, dispersion, weights, offset, link
        As for `bbglm`.
    priors : mapping, optional
        `Normal`, `StudentT` or `Horseshoe` by coefficient, by term, by a tuple of these or by a
        prefix such as "pc*"; `HalfNormal` for a random term or a smooth. The rest get weakly
        informative priors, which do not depend on the predictors' units.
    dispersion_priors : mapping, optional
        The same, for the coefficients of logit(rho).
    prior_only : bool, default False
        Draw from the priors alone, to see what they predict.
    draws, tune : int, default 1000 and 300
        The draws kept from each chain, and those that first adapt the sampler.
    chains : int, default 4
    seed : int, default 0
    n_jobs : int, optional
        The chains to run at once: -1 for one on each core, and by default as joblib is
        configured, which is one. It changes no number.

    Returns
    -------
    BayesianRegression

    Examples
    --------
    >>> counts = pd.DataFrame(
    ...     {"year": range(2015, 2021), "resistant": [4, 19, 9, 31, 18, 40], "tested": 80}
    ... )
    >>> fit = amr.bayes_bbglm("resistant ~ year", counts, trials="tested")
    >>> fit.prob_exceeds(0.5, pd.DataFrame({"year": [2015, 2021]})).round(1).tolist()
    [0.0, 0.6]
    """
    spec, sample = specify(
        formula,
        data,
        trials=trials,
        dispersion=dispersion,
        weights=weights,
        offset=offset,
        link=link,
        lone_group=True,
    )
    settings = Settings(draws, tune, chains, seed, prior_only)
    return _estimate(spec, sample, priors, dispersion_priors, settings, n_jobs)


def bayes_logistic(
    formula: str,
    data: pd.DataFrame,
    *,
    weights: str | None = None,
    trials: str | None = None,
    offset: str | None = None,
    link: str = "logit",
    intermediate: str = "susceptible",
    priors: Chosen | None = None,
    prior_only: bool = False,
    draws: int = 1000,
    tune: int = 300,
    chains: int = 4,
    seed: int = 0,
    n_jobs: int | None = None,
) -> BayesianRegression:
    """Sample the posterior of a logistic regression, which is finite under separation too.

    Parameters
    ----------
    formula, data, weights, trials, offset, intermediate
        As for `logistic`.
    link, priors, prior_only, draws, tune, chains, seed, n_jobs
        As for `bayes_bbglm`.

    Returns
    -------
    BayesianRegression

    Examples
    --------
    >>> isolates = pd.DataFrame({"exposed": [1] * 10 + [0] * 10, "sir": ["S"] * 16 + ["R"] * 4})
    >>> fit = amr.bayes_logistic("sir ~ exposed", isolates, priors={"exposed": amr.Normal(0, 1)})
    >>> round(float(fit.params["exposed"]))
    -1
    """
    spec, sample = specify(
        formula,
        data,
        trials=trials,
        weights=weights,
        offset=offset,
        link=link,
        intermediate=intermediate,
        lone_group=True,
    )
    settings = Settings(draws, tune, chains, seed, prior_only)
    return _estimate(spec, sample, priors, None, settings, n_jobs)


def _estimate(
    spec: Specification,
    sample: Sample,
    chosen: Chosen | None,
    dispersion: Chosen | None,
    settings: Settings,
    n_jobs: int | None,
) -> BayesianRegression:
    problem = sample.problem
    settings = _checked(settings, spec.mean.width + spec.dispersion.width + problem.random.size)
    if n_jobs != -1 and n_jobs is not None:
        check_whole("n_jobs", n_jobs)
    with one_thread():
        priors, table = assign_priors(spec, problem, chosen, dispersion)
    notes = list(sample.notes) + side_effects(spec, priors)
    if settings.prior_only:
        count, rng = settings.chains * settings.draws, np.random.default_rng(settings.seed)
        samples: Iterable[Draws] = [draw_priors(priors, problem.random, count, rng)]
    else:
        from amrstats.models.bayes.sampling import attempts

        samples = attempts(spec, problem, priors, settings, n_jobs=n_jobs)
    for draws in samples:
        diagnostics = diagnose(_with_centred(draws, priors), settings.chains)
        if not worth_repeating(diagnostics):
            break
    for note in filter(None, [complaint(diagnostics, settings), *notes]):
        warn(note)
    if not settings.prior_only:
        notes += _leaning_on_priors(spec, sample, priors, table, draws)
    notes += [
        f"The intercepts of {term.label} stand where {slope} is 0, far from any row, so their SD "
        f"and correlations mean little. Write center({slope}) to see them at its mean."
        for term in spec.random
        for slope in term.far_slopes[:1]
    ]
    return BayesianRegression(
        spec,
        Totals.of(problem),
        draws,
        settings,
        prior_arrays=priors,
        priors=table,
        diagnostics=diagnostics,
        notes=notes,
        sample=sample,
    )


def _with_centred(draws: Draws, priors: Priors) -> Draws:
    """Add the standardised coefficients that are more than a multiple of those as written.

    With a raw year and its square, the intercept and both slopes follow the bend alone. Chains
    could disagree on the level and the trend, and no R-hat of theirs would show it.
    """
    coef, dispersion = (
        np.hstack([values, np.linalg.solve(back, values.T).T[:, (back != 0).sum(axis=1) > 1]])
        for values, back in zip(draws[:2], (priors.mean.back, priors.dispersion.back), strict=True)
    )
    return draws._replace(coef=coef, dispersion=dispersion)


def _checked(settings: Settings, parameters: int) -> Settings:
    for name, least in (("draws", 20), ("tune", 20), ("chains", 1), ("seed", 0)):
        check_whole(name, getattr(settings, name), least)
    draws, tune, chains, seed = map(int, settings[:4])
    if not parameters:
        raise InputError("The formula has nothing to estimate. Add a term.")
    if chains * (draws + tune) * max(parameters, 64) > MAX_VALUES:
        raise InputError(
            f"{chains:,} chains of {draws + tune:,} draws of {parameters:,} parameters are over "
            f"the limit of {MAX_VALUES:,} values. Ask for fewer draws or chains."
        )
    return Settings(draws, tune, chains, seed, bool(settings.prior_only))


def _leaning_on_priors(
    spec: Specification, sample: Sample, priors: Priors, table: pd.DataFrame, draws: Draws
) -> list[str]:
    """Say where a default prior, and not the data, decides the answer."""
    problem, notes = sample.problem, []
    for word, rows in (("Every", problem.events == problem.trials), ("No", problem.events == 0)):
        levels = levels_within(spec.mean, spec, sample, rows)
        if rows.all() or levels:
            where = "" if rows.all() else f" where {' or '.join(levels)}"
            notes.append(
                f"{word} isolate is resistant{where}, so the data bound that prevalence on one "
                "side only, and the prior on the other."
            )
    notes += dict.fromkeys(
        f"With {len(term.levels)} level(s) of {term.group}, the SD among them rests mostly on its "
        "prior, and so does the interval for a new one."
        for term in spec.random
        if len(term.levels) < 5 and not term.smooth
    )
    spread = np.linalg.solve(priors.mean.back, draws.coef.T).std(axis=1)
    default = table.loc[table["component"] == "mean", "default"].to_numpy(bool)
    if (weak := default & (spread > priors.mean.scale / 2)).any():
        notes.append(
            f"The data say little of {listed(np.array(spec.mean.names)[weak])}: the posterior is "
            "over half as wide as the default prior. Consider priors= of your own."
        )
    return notes
