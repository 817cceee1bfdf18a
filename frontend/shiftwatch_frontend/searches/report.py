"""A search, or an independence test, as one HTML file."""

from shiftwatch_frontend.report import render_report
from shiftwatch_frontend.searches import figures
from shiftwatch_stats.search.results import Independence, SearchResult


def search_report(data: str, simulation: str | None, result: SearchResult) -> str:
    return render_report(
        "searches/report.html", data=data, simulation=simulation, result=result, figures=figures
    )


def independence_report(data: str, result: Independence) -> str:
    return render_report(
        "searches/independence_report.html", data=data, result=result, figures=figures
    )
