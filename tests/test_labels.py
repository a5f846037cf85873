import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import amrstats as amr
from amrstats.errors import Message
from amrstats.tables.labels import combinations, find_labels, label_codes, spelling
from amrstats.tables.notes import Notes, is_simulated

SPELLINGS = ["ICU", "icu ", "ICU.", "I.C.U.", "ＩＣＵ", " Icu,"]


@given(st.lists(st.tuples(*[st.sampled_from([-1, 0, 3, 2**31])] * 3), min_size=1), st.booleans())
def test_combinations_are_those_of_a_plain_list(rows, sort):
    cell, first = combinations([np.array(column) for column in zip(*rows, strict=True)], sort=sort)
    found = sorted(set(rows)) if sort else list(dict.fromkeys(rows))
    assert cell.tolist() == [found.index(row) for row in rows]
    assert first.tolist() == [rows.index(row) for row in found]


@given(
    st.lists(
        st.sampled_from([*SPELLINGS, "ward", "A-", "A+", "1.1", "1.10", " ", None]), min_size=1
    ),
    st.sampled_from([object, "string", "category"]),
    st.booleans(),
)
def test_rows_share_a_code_exactly_when_they_share_a_spelling(cells, dtype, sort):
    values = pd.Series(cells, dtype=dtype)
    codes, labels = label_codes(values, sort=sort)
    assert [spelling(labels[c]) if c >= 0 else "" for c in codes] == list(map(spelling, cells))
    assert len(labels) == len(set(map(spelling, cells)) - {""})
    assert set(labels) == set(label_codes(values[::-1])[1])
    assert find_labels(values, labels).tolist() == codes.tolist()


def test_the_commonest_spelling_names_the_group_and_the_others_are_noted():
    with pytest.warns(amr.DataWarning, match="In 'ward', 'ICU' joined"):
        _, labels = label_codes(pd.Series(["ICU", "icu", "icu"], name="ward"), Notes())
    assert labels.tolist() == ["icu"]


def test_an_audit_and_its_thresholds_take_any_spelling():
    rng = np.random.default_rng(0)
    truth = rng.random(1200) < 0.4
    score = np.clip(0.3 * truth + rng.random(1200) * 0.7, 0, 1)
    groups = np.resize([*SPELLINGS, *["ward"] * 6], 1200)
    with pytest.warns(amr.DataWarning, match="spelled almost the same"):
        audit = amr.fairness_audit(truth, score, groups, thresholds=0.5)
    assert audit.by_group["n"].tolist() == [600, 600]


def test_a_column_marks_simulated_rows_when_attrs_are_lost():
    table = pd.DataFrame({"x": [1, 2]})
    assert not is_simulated(table, table.assign(simulated=False), None)
    assert is_simulated(table, table.assign(simulated=["TRUE", None]))


def test_errors_and_notes_keep_their_code_between_processes():
    error = amr.InputError("No years.", "Pass columns=.", code="column", role="year")
    for note in pickle.loads(pickle.dumps(error)).message, copy.deepcopy(error.message):
        assert isinstance(note, Message) and note == "No years. Pass columns=."
        assert note.worded({"column": "Add {role}."}) == "No years. Add year."
