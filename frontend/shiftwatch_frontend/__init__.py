"""Pages, Plotly figures and offline reports."""
