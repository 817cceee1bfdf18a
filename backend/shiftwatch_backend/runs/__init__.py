"""Runs: verdicts, the expert's flags, certification and comparisons."""
