"""The parallel maps, over processes and over threads, and progress on a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_ROWS_FOR_THREADS = 20_000
_showing = ContextVar("showing", default=False)


@contextmanager
def progress(label: str | None, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Show a bar on a terminal, and yield the function that advances it by one.

    Only the outermost bar shows, so that a long step may call other long steps.
    """
    if label is None or _showing.get() or not (sys.stderr and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn(label, markup=False), BarColumn(), TimeElapsedColumn()
    token = _showing.set(True)
    try:
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(label, total=total)
            yield lambda: bar.advance(task)
    finally:
        _showing.reset(token)


def one_thread() -> AbstractContextManager[object]:
    """Keep BLAS to one thread: small matrices are faster so, and round alike everywhere."""
    return _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")


@lru_cache(maxsize=1)
def _thread_pools(_n_modules: int) -> ThreadpoolController:
    # Finding the libraries takes longer than a small fit, and only an import adds one.
    return ThreadpoolController()


def in_threads(
    function: Callable[[Item], Result], items: Sequence[Item], rows: int | None = None
) -> list[Result]:
    """Do compiled work side by side, on as many threads as Arrow has, unless `rows` are few."""
    if rows is not None and rows < _ROWS_FOR_THREADS:
        return [function(item) for item in items]
    from pyarrow import cpu_count

    with ThreadPoolExecutor(cpu_count()) as pool:
        return list(pool.map(function, items))


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    n_jobs: int | None = None,
    label: str | None = None,
) -> list[Result]:
    """Apply `function` to each item, in order, on joblib's active back end.

    A random task must carry its own seed, so that `n_jobs` never changes a number.
    """
    from joblib import Parallel, delayed

    items = list(items)
    results = []
    with progress(label, len(items)) as advance:
        # joblib would scatter large arguments to one Dask worker, and fail if that worker died.
        # Bound into the task, they stay with the scheduler.
        tasks = (delayed(partial(_run, function, item))() for item in items)
        for result in Parallel(n_jobs=n_jobs, return_as="generator")(tasks):
            results.append(result)
            advance()
    return results


def _run(function: Callable[[Item], Result], item: Item) -> Result:
    from joblib import parallel_config

    # The workers are busy already, so a task runs its own parts itself.
    with one_thread(), parallel_config("sequential"):
        return function(item)
