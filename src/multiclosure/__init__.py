"""Closure tests that show whether PDF uncertainties can be trusted, and which dataset is to blame."""
