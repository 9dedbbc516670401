"""Whole studies in memory: what a notebook calls, and what each step of the workflow calls."""
