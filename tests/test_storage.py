import hashlib
import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.storage import Output, Saved, atomic_path


def write(folder, files, command="a", **options):
    with Output(folder, ["a.txt", "maps/"], command=command, **options).writing() as scratch:
        for name, text in files.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_text(text)


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_text() for p in folder.rglob("*.txt")}


def test_a_rerun_replaces_only_what_we_wrote(tmp_path):
    write(tmp_path, {"a.txt": "1", "maps/old.txt": "1", "other.txt": "1"})
    (tmp_path / "maps" / "hers.txt").write_text("hers")
    write(tmp_path, {"a.txt": "2", "maps/new.txt": "2"})
    expected = {"a.txt": "2", "maps/new.txt": "2", "maps/hers.txt": "hers", "other.txt": "1"}
    assert contents(tmp_path) == expected


@pytest.mark.parametrize("why", ["edited", "input"])
def test_an_edited_file_or_an_input_is_never_overwritten(tmp_path, why):
    write(tmp_path, {"a.txt": "1", "b.txt": "1"})
    if why == "edited":
        (tmp_path / "b.txt").write_text("edited")
    before = contents(tmp_path)
    with pytest.raises(amr.InputError, match=r"b\.txt"):
        write(
            tmp_path, {"a.txt": "2", "b.txt": "2"}, inputs=[tmp_path / "b.txt"] * (why == "input")
        )
    assert contents(tmp_path) == before


def test_one_command_never_replaces_the_result_of_another(tmp_path):
    write(tmp_path, {"a.txt": "1"})
    with pytest.raises(amr.InputError, match=r"a\.txt is the result of `amrstats a`"):
        Output(tmp_path, ["a.txt", "b.txt"], command="b")
    with Output(tmp_path, ["b.txt"], command="b").writing() as scratch:
        (scratch / "b.txt").write_text("b")
    write(tmp_path, {"a.txt": "2"})
    assert contents(tmp_path) == {"a.txt": "2", "b.txt": "b"}


def test_a_folder_from_version_0_2_belongs_to_the_command_that_wrote_it(tmp_path):
    names = ["antibiogram.csv", "report.html"]
    for name in names:
        (tmp_path / name).write_text("old")
    listed = [[name, hashlib.sha256(b"old").hexdigest()] for name in names]
    (tmp_path / ".amrstats-output.json").write_text(json.dumps(listed))
    with pytest.raises(amr.InputError, match="result of another command"):
        Output(tmp_path, ["prevalence.csv", "report.html"], command="prevalence")
    with Output(tmp_path, names, command="antibiogram").writing() as scratch:
        (scratch / "report.html").write_text("new")
    assert [path.read_text() for path in tmp_path.glob("[!.]*")] == ["new"]


def test_a_scratch_folder_that_was_abandoned_is_removed(tmp_path):
    (left := tmp_path / ".amrstats-scratch-x").mkdir()
    os.utime(left, (0, 0))
    write(tmp_path, {"a.txt": "1"})
    assert not left.exists()


def test_an_interrupted_write_leaves_the_earlier_file(tmp_path):
    (tmp_path / "a.txt").write_text("whole")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "a.txt") as draft:
        draft.write_text("ha")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


def test_saved_files_round_trip(tmp_path):
    table = pd.DataFrame({"code": ["NA"]})
    Saved("k", {"a": [1]}, {"x": np.eye(2)}, {"t": table}).write(tmp_path / "f")
    saved = Saved.read(tmp_path / "f")
    assert (saved.kind, saved.settings, saved.arrays["x"].tolist()) == (
        "k",
        {"a": [1]},
        [[1, 0], [0, 1]],
    )
    pd.testing.assert_frame_equal(saved.tables["t"], table)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ({"format": 3}, "Upgrade"),
        ({"format": 1, "kind": "os:system", "settings": {}}, "unknown"),
        ({"format": 1, "kind": "components", "settings": {}}, "damaged"),
        ([], "damaged"),
    ],
)
def test_strange_files_are_refused(tmp_path, manifest, message):
    with zipfile.ZipFile(tmp_path / "f", "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
    with pytest.raises(amr.InputError, match=message):
        amr.load(tmp_path / "f")


def test_a_pickled_array_is_refused(tmp_path):
    Saved("components").write(tmp_path / "f")
    with zipfile.ZipFile(tmp_path / "f", "a") as archive, archive.open("x.npy", "w") as member:
        np.save(member, np.array([{}]), allow_pickle=True)
    with pytest.raises(amr.InputError, match="allow_pickle"):
        amr.load(tmp_path / "f")


def test_a_file_that_this_run_no_longer_makes_does_not_stay_beside_it(tmp_path):
    write(tmp_path, {"a.txt": "1", "maps/old.txt": "1"})
    write(tmp_path, {"b.txt": "2"})
    assert contents(tmp_path) == {"b.txt": "2"}


def test_a_file_where_a_subfolder_belongs_is_refused_at_once(tmp_path):
    (tmp_path / "maps").write_text("hers")
    with pytest.raises(amr.InputError, match="did not write"):
        Output(tmp_path, ["maps/"], command="a")
    with pytest.raises(amr.InputError, match="is a file"):
        Output(tmp_path / "maps" / "deeper", [], command="a")


def test_ctrl_c_among_the_moves_never_mixes_two_runs(tmp_path, monkeypatch):
    write(tmp_path, {"a.txt": "1", "b.txt": "1"})
    move = Path.replace

    def replace(draft, target):
        move(draft, target)
        if target.name == "a.txt":
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", replace)
    write(tmp_path, {"a.txt": "2", "b.txt": "2"})
    assert contents(tmp_path) == {"a.txt": "2", "b.txt": "2"}


def test_the_scratch_folder_of_a_live_run_is_left_alone(tmp_path):
    with atomic_path(tmp_path / "slow.txt") as draft:
        draft.write_text("1")
        write(tmp_path, {"a.txt": "2"})
    assert contents(tmp_path) == {"slow.txt": "1", "a.txt": "2"}
