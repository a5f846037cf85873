"""What is made from a fit to simulated rows says so."""

import amrstats as amr
from amrstats.tables.notes import is_simulated


def test_summaries_and_tables_say_simulated_only_if_the_rows_were(tmp_path):
    marked = amr.datasets.example_counts()[:200]
    plain = marked.drop(columns="simulated")
    plain.attrs = {}
    for rows, expected in ((marked, True), (plain, False)):
        fit = amr.bbglm("resistant ~ year", rows, trials="tested")
        fit.save(path := tmp_path / f"{expected}.amr")
        for shown in (fit.summary(), amr.load(path).summary(), amr.regression_table({"a": fit})):
            assert ("Simulated data" in str(shown)) == expected
        years = {"year": (2015, 2016)}
        for table in (amr.anova(fit), amr.contrast(fit, years), amr.marginal_means(fit, at=years)):
            assert is_simulated(table) == expected
            for shown in (str(table), table._repr_html_()):
                assert ("Simulated data" in shown) == expected
