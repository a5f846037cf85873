import pytest

import amrstats as amr


@pytest.mark.parametrize("name", ["example_counts", "example_isolates", "example_patients"])
def test_an_example_can_be_edited_without_changing_the_next(name):
    load = getattr(amr.datasets, name)
    frame, before = load(), load()
    for column in frame:
        frame.loc[0, column] = frame[column].iloc[-1]
    assert frame.iloc[0].equals(frame.iloc[-1])
    assert load().equals(before)
