"""Grids of experiments: a study file in, rows, tables and plots out."""
