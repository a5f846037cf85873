"""The field's vocabulary: countries, organisms, antibiotics, breakpoints and S/I/R."""
