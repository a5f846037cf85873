"""The World Bank's and WHO's services."""
