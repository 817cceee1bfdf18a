"""Sends each finished file of a folder exactly once."""
