"""Print the JSON Schema of a trace and of a race's events. `make lint` makes the browser code's types from it."""

import json

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from decoding.traces.events import Event


class WithoutFieldTitles(GenerateJsonSchema):
    """Each title would become a named type of its own."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


if __name__ == "__main__":
    print(json.dumps(TypeAdapter(Event).json_schema(schema_generator=WithoutFieldTitles) | {"title": "RaceEvent"}))
