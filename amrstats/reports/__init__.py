"""Tables and figures, written as offline HTML, workbooks and CSV."""
