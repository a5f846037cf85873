"""Time every public function and command beside its peers, at a usual size and ten times it.

With --manual the output is the table in docs/benchmarks/speed.md, which gives the method. It needs
Linux.
"""

import argparse
import inspect
import re
import sys
from importlib import import_module

from timing import Case, Timing, measure

import amrstats as amr
from amrstats import cli

TOPICS = {
    "readers": "Reading files",
    "estimates": "Country estimates",
    "decisions": "From estimates to decisions",
    "models": "Formula models",
    "mixed": "Mixed models",
    "bayes": "Bayesian models",
    "trends": "Trends",
    "evaluation": "Prevalence, evaluation and fairness",
    "laboratory": "The laboratory",
    "hospital": "A laboratory's report",
    "risk": "Risk models",
    "maps": "Maps and reports",
}
#: The downloads wait on a server, and the dashboard has a benchmark of its own.
NOT_TIMED = {"fetch_glass", "fetch_worldbank", "amrstats fetch", "amrstats dashboard"}
PATIENCE = 30
#: The rows that a user would decide by.
MANUAL = "|".join(
    [
        r"`read_counts`|`read_isolates`, a row|`estimate_prevalence` and|`\.brief`",
        r"^`bbglm`(, 38 columns)?$|`logistic`, 10|`contrast`|`mic_model`|`marginal_means`, a",
        r"^`trends`|`prevalence`, 200|^`antibiogram`|`phenotypes`|`mic_summary`",
        r"`risk_model`, logistic|`treatment_policy`|`compare_regions`|^`choropleth`, PNG$",
        r"`amrstats (trends|prevalence|antibiogram|interpret|report)`",
    ]
)


def untimed(cases: list[Case]) -> set[str]:
    public = {name for name in amr.__all__ if inspect.isfunction(getattr(amr, name))}
    public |= {f"amrstats {command.name}" for command in cli.app.registered_commands}
    named = {name for case in cases for name in re.findall(r"`([^`]+)`", case.name)}
    return public - named - NOT_TIMED


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:#.2g}".rstrip(".")


def rows(case: Case, options: argparse.Namespace) -> list[str]:
    def seconds(timing: Timing) -> float:
        return timing.cpu_seconds if options.cpu else timing.seconds

    lines, peers = [], {} if options.alone else dict(case.peers)
    for scale in case.scales[: 1 if options.usual else None]:
        ours = measure(case, case.work, scale, options.seed)
        cells = [figure(seconds(ours)), f"{ours.gigabytes:.2f}", "", "", "", ""]
        theirs = {
            name: measure(case, peer, scale, options.seed, max(PATIENCE, 3 * ours.seconds))
            for name, peer in peers.items()
        }
        if theirs:
            name, best = min(theirs.items(), key=lambda item: seconds(item[1]))
            over, memory = ("", f"{best.gigabytes:.2f}") if best.finished else ("> ", "")
            ratio = seconds(best) / seconds(ours)
            cells[2:] = name, over + figure(seconds(best)), memory, over + figure(ratio)
        # A peer that is slow at the usual size, and far behind, is not run at the larger one.
        slow = max(PATIENCE / 10, 3 * seconds(ours))
        peers = {name: peers[name] for name in peers if seconds(theirs[name]) < slow}
        label = "" if lines else case.name
        lines.append(f"| {label} | {case.size * scale:,} {case.unit} | {' | '.join(cells)} |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"of {', '.join(TOPICS)}; all by default")
    parser.add_argument("-k", default="", metavar="PATTERN", help="only the cases that match")
    parser.add_argument(
        "--manual", dest="k", action="store_const", const=MANUAL, help="only the manual's rows"
    )
    parser.add_argument("--seed", type=int, default=0, help="for other inputs")
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, for a busy machine")
    parser.add_argument("--usual", action="store_true", help="the usual size only")
    parser.add_argument("--alone", action="store_true", help="no peers")
    options = parser.parse_args()
    cases = {topic: import_module(topic).CASES for topic in options.topics or TOPICS}
    # Looking the names up also imports them, once for all the forks.
    missing = untimed([case for listed in cases.values() for case in listed])
    if missing and not options.topics:
        sys.exit(f"No benchmark for {sorted(missing)}")
    for topic, listed in cases.items():
        if not (listed := [case for case in listed if re.search(options.k, case.name)]):
            continue
        print(f"\n## {TOPICS[topic]}\n")
        print("| Work | Size | Seconds | GB | Fastest peer | Its seconds | Its GB | Ratio |")
        print("|---|---|--:|--:|---|--:|--:|--:|", flush=True)
        for case in listed:
            print(*rows(case, options), sep="\n", flush=True)


if __name__ == "__main__":
    main()
