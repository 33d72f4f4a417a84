"""Builds the site and the notebooks from chapters/."""
