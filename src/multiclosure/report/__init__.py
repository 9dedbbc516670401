"""Figures, summaries and a page of HTML from a study's tables. `catalogue` lists all that can be shown."""
