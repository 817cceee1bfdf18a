"""Searches for a second process: on a file, a batch, a run, or on a schedule."""
