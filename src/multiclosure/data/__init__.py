"""Measurements, their covariances and cuts, and the readers of commondata and of users' tables."""
