"""The estimates for a reader: the report, a country's brief, and the command's folder."""
