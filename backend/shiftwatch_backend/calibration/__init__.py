"""A revision's prepared model and its null distributions."""
