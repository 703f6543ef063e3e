"""The state of a page. The browser stores it and sends it with each request, so it is untrusted input."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, ClassVar
from urllib.parse import urlencode

from pydantic import BaseModel, ConfigDict, ValidationError


class PageState(BaseModel):
    """A subclass gives every field a type and a default."""

    model_config = ConfigDict(validate_assignment=True, protected_namespaces=())
    remembered: ClassVar[tuple[str, ...]] = ()  # the fields that a new browser tab inherits

    def update(self, fields: Mapping[str, Any]) -> None:
        """Set `fields`, ignoring unknown names and invalid values."""
        for name in fields.keys() & type(self).model_fields.keys():
            try:
                setattr(self, name, fields[name])
            except ValidationError:
                with suppress(ValueError, TypeError):  # a link encodes lists and objects as JSON
                    setattr(self, name, json.loads(fields[name]))

    def select_option(self, name: str, options: Collection[str], default: str = "") -> str:
        """Set the field `name` to the first of its value, `default` and `options` that is in `options`; return it."""
        candidates = (getattr(self, name), default, *options)
        setattr(self, name, next((candidate for candidate in candidates if candidate in options), ""))
        return getattr(self, name)

    def to_link(self, page: str, *field_names: str) -> str:
        """Return the URL fragment that opens `page` with the fields `field_names`, or with all fields."""
        fields = self.model_dump(mode="json", include=set(field_names) or None)
        query = {name: value if isinstance(value, str) else json.dumps(value) for name, value in fields.items()}
        return f"#{page}?{urlencode(query, safe=':/')}"
