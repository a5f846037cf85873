"""What to type about an error or a note, by its code."""

REMEDIES = {
    "allow": "If they are known before the result, name them with --allow.",
    "breakpoints": "Give your own limits with --breakpoints FILE.",
    "calls": "Say what they mean with --code WORD=R.",
    "codes": "Name them with --code CODE=NAME.",
    "counts": "Counts go to `amrstats estimate`. If these are not counts, rename that column.",
    "covariates": "To use a fact about countries, give it in a table with --covariates FILE.",
    "datasets": "Name each file's dataset, as in GLASS=glass.csv ECDC=atlas.csv.",
    "date_order": "Give --dayfirst or --monthfirst, or write them as 2024-01-31.",
    "column": "Head the right column {role!r}, or name it with --column {role}=HEADER.",
    "denominator": "Add a column 'tested', or name it with --column tested=HEADER.",
    "guideline": "Choose one with --guideline.",
    "intermediate": "Name it with --guideline, or give --intermediate susceptible.",
    "laboratories": "If the files are from different laboratories, give --laboratories.",
    "method": "Leave out --method.",
    "negatives": "Export the negative cultures too.",
    "organism_given": "Leave out --organism.",
    "percent": "For percentages, write them with a % sign, or give --column {role}=HEADER.",
    "stay_column": "Name it with --stay-column {role}=HEADER.",
    "stays": "Give them with --admissions FILE.",
    "stratum": "If they are different isolates, give --column 'stratum={column}' to sum them.",
}
