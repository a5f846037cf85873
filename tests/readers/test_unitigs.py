import gzip

import pandas as pd
import pytest

import amrstats as amr

CLEAN = "pattern_id s1 s2 007\nACGT 0 1 1\nTTGA 1 1 0\n"
EXPECTED = pd.DataFrame(
    {"ACGT": [0, 1, 1], "TTGA": [1, 1, 0]}, pd.Index(["s1", "s2", "007"], name="sample"), dtype="u1"
)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace(" ", "\t").replace("\n", "\r\n\r\n").encode(),
        CLEAN.replace(" ", ",").encode("utf-8-sig"),
        CLEAN.replace(" ", "\t").encode("utf-16"),
        "".join(f",{line}\n" for line in CLEAN.replace(" ", ",").splitlines()).encode(),
        CLEAN.removeprefix("pattern_id ").encode(),
        b'"pattern_id";"s1";"s2";"007"\n"ACGT";0,0;1,0;1,0\n"TTGA";1,0;1,0;0,0\n',
    ],
)
def test_layouts(tmp_path, content):
    (file := tmp_path / "unitigs.Rtab").write_bytes(content)
    pd.testing.assert_frame_equal(amr.read_unitigs(file), EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("0 1 1", "0 2 1"), "'2' for 's2'"),
        (CLEAN.replace(" ", ",").replace("1,1,0", "1,1"), "for '007'"),
        (CLEAN.replace("s2", "s1"), "'s1' twice"),
        (CLEAN.replace("TTGA", "ACGT"), "'ACGT' twice"),
        ("", "empty|no "),
    ],
)
def test_bad_files(tmp_path, text, message):
    (file := tmp_path / "unitigs.Rtab").write_text(text)
    with pytest.raises(amr.InputError, match=message):
        amr.read_unitigs(file)


def test_a_real_file_agrees_with_pandas(shared):
    path = shared / "data/isolates/gonorrhoea/cfx_sr_gwas_filtered_unitigs.Rtab.zip"
    found, expected = amr.read_unitigs(path), pd.read_csv(path, sep=" ", index_col=0).T
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_names=False)
