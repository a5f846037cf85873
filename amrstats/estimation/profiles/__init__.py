"""Countries' profiles from World Bank indicators, and how alike they are."""
