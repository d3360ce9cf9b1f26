"""Writes the results out, with one writer for each format."""
