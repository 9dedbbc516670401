"""Measurements, their uncertainties, and pseudodata."""
