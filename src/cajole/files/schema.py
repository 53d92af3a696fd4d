"""What the schemas of all scenario files share: strict tables, finite numbers and short errors."""

import typing
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError

from cajole.checks import as_number
from cajole.errors import InputError, at, unknown

Number = Annotated[Any, PlainValidator(lambda value: as_number(value, "the value"))]
"""A finite number or, in a sweep, the symbol that stands for one."""


class Section(BaseModel):
    """A table of a scenario file. A key that it does not declare is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True, defer_build=True)


S = TypeVar("S", bound=Section)


def validate(schema: type[S], document: Any) -> S:
    """`document` as a `schema`, or an error that names the first fault and its place."""
    try:
        return schema.model_validate(document)
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and the misspelling is the useful thing to hear of.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    place = [str(part) for part in fault["loc"]]
    match fault["type"]:
        case "extra_forbidden":
            with at(".".join(place[:-1])):
                raise unknown("key", place[-1], _keys_at(schema, place[:-1]))
        case "missing":
            cause = f"the key {place.pop()!r} is missing. Add it."
        case "value_error":
            cause = str(fault["ctx"]["error"])
        case "model_type" | "dict_type":
            cause = f"expected a table of keys, got {fault['input']!r:.60}."
        case _:
            cause = f"{fault['msg'].replace('Input should be', 'expected')}, got {fault['input']!r:.60}."
    with at(".".join(place)):
        raise InputError(cause)


def _keys_at(schema: type[Section], place: list[str]) -> list[str]:
    for part in place:
        if field := schema.model_fields.get(part):
            schema = next(_sections(field.annotation), schema)
    return list(schema.model_fields)


def _sections(annotation: Any) -> Iterator[type[Section]]:
    if typing.get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _sections(argument)
