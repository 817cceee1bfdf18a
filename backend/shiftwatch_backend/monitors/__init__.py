"""Monitors and their revisions."""
