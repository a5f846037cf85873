"""Any edit to a layout's cells, rows or columns gives a table or an `InputError`."""

import random

import pytest

import amrstats as amr

LAYOUTS = {
    "breakpoints": (
        amr.read_breakpoints,
        "guideline,type,method,site,mo,ab,breakpoint_S,breakpoint_R,uti\n"
        "EUCAST 2024,human,MIC,,B_ESCHR_COLI,CIP,0.25,0.5,FALSE\n"
        "EUCAST 2024,human,DISK,,B_ESCHR_COLI,MEM,22,16,TRUE",
    ),
    "years across": (
        amr.read_worldbank,
        "Country Name,Country Code,Indicator Name,Indicator Code,2019,2020\n"
        "Kenya,KEN,People,SP.POP,1,2\nPeru,PER,People,SP.POP,3,",
    ),
    "indicators down": (
        amr.read_worldbank,
        "country,year,indicator,value\nKEN,2019,a,1\nPER,2020,b,2.5",
    ),
    "indicators across": (amr.read_worldbank, "iso3,year,a,b\nKEN,2019,1,2\nPER,2020,,2.5"),
    "unitigs": (amr.read_unitigs, "pattern_id,s1,s2\nACGT,0,1\nTTGA,1,1"),
}
ODD = ["", "NA", "-", "0", "-1", "1e999", "1;5", "<=", "é", '"', "2020", "9" * 30, "World", "()"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_unedited_layout_is_read(layout, tmp_path):
    read, text = LAYOUTS[layout]
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    assert len(read(tmp_path / "a.csv")) >= 2


@pytest.mark.filterwarnings("ignore::amrstats.errors.DataWarning")  # an edit may earn any note
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_edit(layout, tmp_path):
    (read, text), rng, outcomes = LAYOUTS[layout], random.Random(0), set()
    for _ in range(40):
        rows = [line.split(",") for line in text.splitlines()]
        for _ in range(rng.randint(1, 3)):
            i, j = rng.randrange(len(rows)), rng.randrange(len(rows[0]))
            match rng.randrange(6):
                case 0:
                    rows = [row[:j] + row[j + 1 :] or [""] for row in rows]
                case 1:
                    rows = [[*row, row[j]] for row in rows]
                case 2:
                    rows = rng.choice([[*rows, rows[i].copy()], rows[: i + 1]])
                case 3:
                    rows[i][j] = rng.choice(rng.choice(rows))
                case _:
                    rows[i][j] = rng.choice(ODD)
        (tmp_path / "a.csv").write_text("\n".join(map(",".join, rows)), encoding="utf-8")
        try:
            assert read(tmp_path / "a.csv").columns.is_unique
            outcomes.add("read")
        except amr.InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_an_indicator_may_not_take_the_name_of_a_key(tmp_path):
    (tmp_path / "a.csv").write_text("country,year,indicator,value\nKEN,2019,year,1\n")
    with pytest.raises(amr.InputError, match="named 'year'"):
        amr.read_worldbank(tmp_path / "a.csv")
