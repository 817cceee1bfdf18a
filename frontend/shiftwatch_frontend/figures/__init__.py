"""Plotly figures, as plain dictionaries: the dashboard and the offline reports share them."""
