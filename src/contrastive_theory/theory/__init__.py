"""Exact finite worlds, their risks, and retrieval measures. NumPy and SciPy only."""
