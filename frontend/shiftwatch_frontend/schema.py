"""Forms and API documentation from JSON schemas, so that neither falls behind the API."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from shiftwatch_frontend import formats
from shiftwatch_frontend.figures.style import Json


@dataclass(frozen=True)
class Field:
    """One input. `kind` is choice, boolean, number, text, values, words or json."""

    name: str
    title: str
    kind: str
    help: str
    value: object
    options: list[str]
    empty: str | None
    """The JSON that an empty input sends; with None it is left out."""


def fields(schema: Json, values: Json, prefix: str, skip: Collection[str] = ()) -> list[Field]:
    """An input for each property of a pydantic model's schema, holding its value or default."""
    return [
        field
        for name, spec in schema["properties"].items()
        if name not in skip
        for field in _fields(schema, spec, values.get(name, spec.get("default")), prefix, name)
    ]


def _fields(root: Json, spec: Json, value: object, prefix: str, name: str) -> Iterator[Field]:
    forms = spec.get("anyOf", [spec])
    form = forms[0]
    if "$ref" in form:
        nested = root["$defs"][_name(form)]
        for key, inner in nested["properties"].items():
            known = value.get(key) if isinstance(value, dict) else inner.get("default")
            described = {"description": nested.get("description", "")} | inner
            yield from _fields(root, described, known, prefix, f"{name}/{key}")
        return
    kind = _kind(form)
    # A setting that was '' stays so, since for a column's name that differs from the default.
    empty = '""' if value == "" else "null" if {"type": "null"} in forms else None
    if kind in ("values", "words") and isinstance(value, list):
        value = ", ".join(map(str, value))
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    elif kind == "json":
        value = formats.json(value) if value else None
    yield Field(
        name=f"{prefix}/{name}",
        title=formats.words(name.replace("/", " ")).replace(" z", " Z"),
        kind=kind,
        help=spec.get("description", "").replace("null", "empty"),
        value=value,
        options=form.get("enum", []),
        empty=empty,
    )


def _kind(form: Json) -> str:
    if "enum" in form:
        return "choice"
    if form.get("items", {}).get("type") == "string":
        return "words"
    kinds = {"integer": "number", "string": "text", "array": "values", "object": "json"}
    return kinds.get(form["type"], str(form["type"]))


def _name(spec: Json) -> str:
    return str(spec["$ref"]).rpartition("/")[2]


def type_words(spec: Json) -> Iterator[tuple[str, bool]]:
    """A schema's type as pieces of text, each with whether it names another schema."""
    if "$ref" in spec:
        yield _name(spec), True
    elif "enum" in spec or "const" in spec:
        yield " | ".join(map(formats.json, spec.get("enum") or [spec["const"]])), False
    elif alternatives := spec.get("anyOf") or spec.get("oneOf"):
        for index, alternative in enumerate(alternatives):
            yield " or " * bool(index), False
            yield from type_words(alternative)
    elif isinstance(inner := spec.get("items") or spec.get("additionalProperties"), dict):
        yield "list of " if "items" in spec else "map of ", False
        yield from type_words(inner)
    else:
        yield spec.get("format") or spec.get("type", "any"), False
