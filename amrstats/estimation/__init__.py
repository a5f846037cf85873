"""Country estimates: profiles, both methods, validation, trends and priorities."""
