"""Which columns of a reference are tested, and whether a batch has what that takes."""

import difflib
import re
from collections.abc import Collection, Iterable

from pydantic import BaseModel

from shiftwatch_stats.errors import InputError
from shiftwatch_stats.sample import Column, Sample
from shiftwatch_stats.settings import Settings, Tolerance

MIN_REFERENCE_EVENTS = 100
MAX_FEATURES = 1000

WEIGHT_NAMES = ("weight", "weights", "eventweight", "evtweight", "genweight", "mcweight")
RUN_NAMES = ("run", "runnumber", "runid", "runno", "runnum", "obsid")
EVENT_NAMES = ("event", "eventnumber", "eventid", "eventno", "eventnum", "evt", "evtnum")
BOOKKEEPING_NAMES = frozenset(
    (
        *WEIGHT_NAMES,
        *RUN_NAMES,
        *EVENT_NAMES,
        *("lumi", "lumiblock", "lumisection", "luminosityblock", "ls", "sequence", "batch"),
        *("timestamp", "takenat", "datetime", "date", "unixtime", "orbit", "orbitnumber"),
        *("index", "entry", "row", "id", "unnamed0", "indexlevel0", ""),
    )
)


class Schema(BaseModel):
    """The part that each of a reference's columns plays."""

    features: list[str]
    text: list[str]
    excluded: dict[str, str]
    weight_column: str | None
    run_column: str | None
    event_column: str | None
    masked: list[str] = []

    @property
    def columns(self) -> list[str]:
        """The columns that every batch must have."""
        return list(dict.fromkeys([*self.features, *self.masked]))

    def check(self, batch: Sample) -> None:
        """Refuse a batch that lacks a feature, or has text where the reference has numbers."""
        if len(batch) == 0:
            return
        require_columns(self.columns, batch.columns, "batch")
        for name in self.features:
            if name not in self.text:
                _require_numbers(name, batch.columns[name])


def schema_of(reference: Sample, settings: Settings) -> Schema:
    """Apply the settings to a reference, and refuse the pair if no test can come of it."""
    if len(reference) < MIN_REFERENCE_EVENTS:
        raise InputError(
            f"The reference has {len(reference)} events and needs at least {MIN_REFERENCE_EVENTS}. "
            "Ten times the events tested at once is a good size."
        )
    weight = _role(reference, settings, settings.weight_column, WEIGHT_NAMES)
    run = _role(reference, settings, settings.run_column, RUN_NAMES)
    event = _role(reference, settings, settings.event_column, EVENT_NAMES)
    if weight:
        _require_weights(weight, reference.columns[weight])
    roles = {weight: "the weights", run: "the run number", event: "the event number"}
    if settings.features:
        require_columns(settings.features, reference.columns, "reference")
        features, excluded = list(dict.fromkeys(settings.features)), {}
    else:
        excluded = {
            name: roles.get(name, "bookkeeping")
            for name in reference.names
            if name in roles or plain_name(name) in BOOKKEEPING_NAMES
        }
        features = [name for name in reference.names if name not in excluded]
    if not 0 < len(features) <= MAX_FEATURES:
        raise InputError(
            f"The reference has {len(features)} columns to test; from 1 to {MAX_FEATURES} can be. "
            "Name them in the setting 'features'."
        )
    text = [name for name in features if reference.columns[name].kind == "text"]
    _require_tolerances(settings, [name for name in features if name not in text])
    require_columns((mask.feature for mask in settings.masks), reference.columns, "reference")
    for mask in settings.masks:
        if mask.values is None:
            _require_numbers(mask.feature, reference.columns[mask.feature])
    return Schema(
        features=features,
        text=text,
        masked=[mask.feature for mask in settings.masks],
        excluded=excluded,
        weight_column=weight,
        run_column=run,
        event_column=event,
    )


def plain_name(name: str) -> str:
    """A column's name without case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()


def require_columns(wanted: Iterable[str], present: Collection[str], owner: str) -> None:
    """Refuse, with the nearest name as a hint, if a wanted column is not present."""
    for name in wanted:
        if name not in present:
            near = difflib.get_close_matches(name, present, n=1)
            listed = ", ".join(map(repr, list(present)[:30])) + (", …" * (len(present) > 30))
            hint = f" Did you mean {near[0]!r}?" if near else ""
            raise InputError(f"The {owner} has no column {name!r}. It has {listed}.{hint}")


def _role(
    reference: Sample, settings: Settings, given: str | None, usual: tuple[str, ...]
) -> str | None:
    if given:
        require_columns([given], reference.columns, "reference")
    if given is not None:
        return given or None
    candidates = [name for name in reference.names if name not in (settings.features or ())]
    return next((name for plain in usual for name in candidates if plain_name(name) == plain), None)


def _require_numbers(name: str, column: Column) -> None:
    if column.kind == "text":
        try:
            column.numbers()
        except InputError as error:
            raise InputError(f"Column {name!r}, {error}") from None


def _require_weights(name: str, column: Column) -> None:
    _require_numbers(name, column)
    weights = column.numbers()
    usable = (weights >= 0) & (weights < float("inf"))
    if not usable.all() or not weights.any():
        row = int(usable.argmin())
        raise InputError(
            f"Column {name!r}, row {row + 1}: the weight {weights[row]:g} cannot be used. Weights "
            "must be finite, not negative and not all zero. To ignore the column, set "
            "'weight_column' to ''."
        )


def _require_tolerances(settings: Settings, numeric: list[str]) -> None:
    for name, tolerance in settings.tolerances.items():
        if isinstance(tolerance, Tolerance):
            if name not in numeric:
                raise InputError(
                    f"The tolerance for {name!r} names no tested column of numbers. "
                    'A tolerance on the event rate is a plain number: {"rate": 0.05}.'
                )
        elif name != "rate":
            raise InputError(
                f"The tolerance for {name!r} must say what varies: 'shift', 'scale' or "
                f"'smearing', as in {{\"scale\": {tolerance:g}}}."
            )
