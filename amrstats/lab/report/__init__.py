"""A laboratory's year as one page and a workbook."""
