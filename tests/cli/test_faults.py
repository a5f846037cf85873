"""Every command, when the disk fills, it is stopped, or its folder holds someone's files."""

import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

import amrstats as amr
from amrstats import storage
from amrstats.cli import main
from amrstats.readers import files
from amrstats.readers.downloads import services as downloads

resource = pytest.importorskip("resource")

# A formula, markup, a script's end, bad mathematics and a path, in one label.
LABEL = r"=1+1 </script><i>$\x{$ ../../up"
COMMANDS = {
    "antibiogram": ["lab.csv", "--by", "ward"],
    "interpret": ["lab.csv"],
    "prevalence": ["rows.csv", "--by", "drug", "--by", "ward"],
    "audit": ["rows.csv", "--truth", "resistant", "--by", "ward"],
    "risk": ["rows.csv", "--formula=resistant ~ ward", "--learner=logistic", "--folds=2"],
    "estimate": ["counts.csv", "--repeats=1", "--jobs=1", "--map-format=svg"],
    "fetch": ["glass"],
}


def arguments(command, inputs, out):
    first, *rest = COMMANDS[command]
    if command == "fetch":
        return [command, first, "--out", str(out / "glass.csv")]
    return [command, str(inputs / first), *rest, "--out", str(out)]


def run(*given):
    with pytest.raises(SystemExit) as stopped:
        main(arguments(*given))
    return stopped.value.code


def contents(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    rows = pd.DataFrame({"ward": [LABEL, "@ICU"] * 60, "resistant": [0, 0, 1] * 40})
    rows.assign(drug=LABEL, score=rows.index / 120).to_csv(folder / "rows.csv", index=False)
    lab = rows[["ward"]].assign(patient=rows.index, organism="E. coli", CIP=["0.25", "4"] * 60)
    lab.to_csv(folder / "lab.csv", index=False)
    counts = amr.datasets.example_counts().query("antibiotic == 'Meticillin' and year == 2022")
    counts.head(12).assign(pathogen=LABEL).to_csv(folder / "counts.csv", index=False)
    return folder


@pytest.fixture(scope="module", params=COMMANDS)
def done(request, inputs, tmp_path_factory):
    """A command that has been run once: its name, its inputs and its output."""
    given = request.param, inputs, tmp_path_factory.mktemp("run") / "deep" / "out"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(downloads, "fetch_glass", lambda **_: amr.read_counts(inputs / "counts.csv"))
        assert run(*given) == 0
        yield given


def test_users_text_stays_text(done):
    out = done[2]
    written = [path for path in out.parents[1].rglob("*") if path.is_file()]
    assert all(out in path.parents for path in written)
    shown = False
    for path in written:
        if path.suffix == ".csv":
            cells = pd.read_csv(path, header=None, dtype=str).stack().dropna()
            assert not cells.str.match("[=@]").any()
            shown |= (cells == f"'{LABEL}").any()
        elif path.suffix == ".html":
            page = path.read_text(encoding="utf-8")
            assert "</script><i>" not in page and "<i>$" not in page
            shown |= "&lt;i&gt;$" in page
        elif path.suffix == ".svg":
            assert LABEL in "".join(ElementTree.parse(path).getroot().itertext())
    assert shown


def test_a_full_disk_leaves_the_earlier_output(done, monkeypatch, capsys):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    before = contents(done[2])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    largest = max(len(content) for path, content in before.items() if content)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest // 2, limits[1]))
    try:
        code = run(*done)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert code == 2
    assert "no room on the disk" in capsys.readouterr().err
    assert contents(done[2]) == before


def test_an_edit_to_any_output_is_refused_before_the_input_is_read(done, monkeypatch, capsys):
    monkeypatch.setattr(files, "check_size", None)
    monkeypatch.setattr(downloads, "fetch_glass", None)
    for name, content in contents(done[2]).items():
        if content and not name.name.startswith("."):
            (done[2] / name).write_bytes(b"mine")
            code, kept = run(*done), (done[2] / name).read_bytes()
            (done[2] / name).write_bytes(content)
            assert (code, kept) == (2, b"mine")
            assert f"{name} is an input, or" in capsys.readouterr().err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_is_said_and_leaves_nothing(inputs, tmp_path, monkeypatch, capsys, number):
    assert run("interpret", inputs, tmp_path) == 0
    before = contents(tmp_path)
    monkeypatch.setattr(storage, "atomic_path", lambda *_: signal.raise_signal(number))
    assert run("interpret", inputs, tmp_path) == 128 + number
    assert "Stopped." in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_kill_among_the_moves_leaves_whole_files_that_the_next_run_replaces(inputs, tmp_path):
    script = (
        "import os, sys, pathlib; from amrstats.cli import main\n"
        "move = pathlib.Path.replace\n"
        "def replace(draft, target):\n"
        "    if target == pathlib.Path(sys.argv[-1], 'summary.csv'): os.kill(os.getpid(), 9)\n"
        "    move(draft, target)\n"
        "pathlib.Path.replace = replace; main(sys.argv[1:])"
    )
    assert run("interpret", inputs, tmp_path) == 0
    before = contents(tmp_path)
    command, file, *out = arguments("interpret", inputs, tmp_path)
    other = [command, file, "--guideline", "EUCAST 2024", *out]
    assert subprocess.run([sys.executable, "-c", script, *other]).returncode == -signal.SIGKILL
    after = contents(tmp_path)
    assert len(after) > len(before) and after[Path("summary.csv")] == before[Path("summary.csv")]
    assert run("interpret", inputs, tmp_path) == 0
    results = [Path("interpreted.csv"), Path("summary.csv")]
    assert [contents(tmp_path)[name] for name in results] == [before[name] for name in results]
