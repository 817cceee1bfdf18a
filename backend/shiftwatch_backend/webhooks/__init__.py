"""Alarms told to other systems: at least once, and in order for each endpoint."""
