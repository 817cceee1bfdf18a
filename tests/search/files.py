from shiftwatch_backend.files import write_events
from shiftwatch_stats.sample import Sample
from shiftwatch_stats.search.dijets import REGION, dijets

QUICK = {"resonant": "mjj", "region": REGION, "comparison": False, "ensemble": 1}


def dijet_file(*counts, **options):
    return write_events(Sample.of(dijets(*counts, **options)))
