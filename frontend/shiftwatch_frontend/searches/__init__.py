"""The pages and reports of searches."""
