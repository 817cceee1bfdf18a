"""The command and the Python client: the only package that assembles the rest."""
