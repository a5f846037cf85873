"""What a benchmark is, and how one is timed. The topics' modules list their cases in `CASES`."""

import gc
import multiprocessing
import os
import resource
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

#: Runs are repeated, on a fresh input each, until this many seconds or runs have passed.
ENOUGH_SECONDS, MOST_RUNS = 3, 3


@dataclass(frozen=True)
class R:
    """A peer in R. `setup` is not timed. A table is there as `d`, and a file's name as `path`."""

    code: str
    setup: str = ""


@dataclass(frozen=True)
class Command:
    """A whole process of Python, start-up included. `{}` stands for the input file."""

    arguments: tuple[str, ...]


def command(line: str) -> Command:
    return Command(("-m", "amrstats", *line.split()))


@dataclass(frozen=True)
class Prepared:
    """Work whose untimed `prepare` turns the case's input into its own, such as a peer's fit."""

    prepare: Callable[[Any], Any]
    run: Callable[[Any], object]


Work = Callable[[Any], object] | R | Command | Prepared


@dataclass(frozen=True)
class Case:
    """One row of the table. `name` is Markdown, with the public names that it times in backticks.

    `make(size, rng)` simulates an input, in an empty working folder. `size` is the usual one.
    """

    name: str
    size: int
    unit: str
    make: Callable[[int, np.random.Generator], Any]
    work: Work
    peers: Mapping[str, Work] = field(default_factory=dict)
    scales: tuple[int, ...] = (1, 10)


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    gigabytes: float
    finished: bool = True


def as_file(make: Callable[..., pd.DataFrame]) -> Callable[..., Path]:
    """Turn a simulator of tables into one of CSV files."""

    def write(size: int, rng: np.random.Generator) -> Path:
        make(size, rng).to_csv(path := Path("input.csv"), index=False)
        return path

    return write


def measure(case: Case, work: Work, scale: int, seed: int, patience: float | None = None) -> Timing:
    """Time `work` in a process of its own. A peer is stopped after `patience` seconds."""
    # A fork inherits the job, which holds lambdas and so cannot be sent.
    global _job
    _job = case, work, scale, seed
    context = multiprocessing.get_context("fork")
    started = context.Value("d", 0.0)
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, context, _enter, (folder, started)) as pool,
    ):
        future = pool.submit(_measure)
        while True:
            with suppress(TimeoutError):
                return future.result(timeout=0.5)
            if patience and started.value and time.time() - started.value > patience:
                for process in psutil.Process().children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
                return Timing(patience, patience, float("nan"), finished=False)


def _enter(folder: str, started: Any) -> None:
    global _started
    _started = started
    os.chdir(folder)
    warnings.simplefilter("ignore")


def _measure() -> Timing:
    from joblib.externals.loky import get_reusable_executor

    case, work, scale, seed = _job
    runs: list[Timing] = []
    with Path("log").open("w") as log, redirect_stdout(log), redirect_stderr(log):
        while len(runs) < MOST_RUNS and sum(run.seconds for run in runs) < ENOUGH_SECONDS:
            rng = np.random.default_rng([seed, scale, len(runs)])
            with tempfile.TemporaryDirectory(dir=".") as folder, chdir(folder):
                runs.append(_once(work, case.make(case.size * scale, rng)))
    get_reusable_executor().shutdown()
    return min(runs, key=lambda run: run.seconds)


def _once(work: Work, given: Any) -> Timing:
    if isinstance(work, Prepared):
        work, given = work.run, work.prepare(given)
    if isinstance(work, R):
        return _in_r(work, given)
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")
    _started.value, cpu, start = time.time(), _cpu_seconds(), time.perf_counter()
    if isinstance(work, Command):
        peak = _watched([sys.executable, *(a.replace("{}", str(given)) for a in work.arguments)])
    else:
        work(given)
    seconds, cpu, _started.value = time.perf_counter() - start, _cpu_seconds() - cpu, 0.0
    if not isinstance(work, Command):
        peak = sum(map(_peak, _family(psutil.Process())))
    return Timing(seconds, cpu, peak)


def _in_r(work: R, given: Any) -> Timing:
    if isinstance(given, pd.DataFrame):
        given.to_csv("table.csv", index=False)
        opening = "d <- data.table::fread('table.csv', stringsAsFactors = TRUE, data.table = FALSE)"
    else:
        opening = f"path <- '{given}'"
    # Short runs are repeated in one session, so that R's loading and compiling do not count.
    Path("peer.R").write_text(
        f"{opening}\n{work.setup}\nfile.create('ready')\n.best <- c(Inf, Inf)\n"
        f"for (.run in 1:{MOST_RUNS}) {{\n"
        f"  .t <- system.time({{ .from <- Sys.time()\n{work.code}\n.to <- Sys.time() }})\n"
        "  .best <- pmin(.best, c(as.numeric(.to) - as.numeric(.from), .t[[1]] + .t[[2]]))\n"
        f"  if (.run * .best[1] > {ENOUGH_SECONDS}) break\n}}\ncat(.best, file = 'seconds')\n"
    )
    peak = _watched(["Rscript", "peer.R"])
    _started.value = 0.0
    return Timing(*map(float, Path("seconds").read_text().split()), peak)


def _watched(arguments: list[str]) -> float:
    """Run a program, and return the sum of its processes' peak memory."""
    peaks = {}
    with Path("output").open("w") as output:
        process = psutil.Popen(arguments, stdout=output, stderr=output)
        while process.poll() is None:
            if not _started.value and Path("ready").exists():
                _started.value = time.time()
            with suppress(psutil.Error, OSError, IndexError):
                peaks |= {member.pid: _peak(member) for member in _family(process)}
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
    if process.returncode:
        raise RuntimeError(Path("output").read_text())
    return sum(peaks.values())


def _family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def _peak(process: psutil.Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def _cpu_seconds() -> float:
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    workers = sum(sum(child.cpu_times()[:2]) for child in _family(psutil.Process())[1:])
    return time.process_time() + ended.ru_utime + ended.ru_stime + workers
