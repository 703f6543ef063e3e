"""Invokes an action, a page method `do_NAME`, with arguments validated against its annotations."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from pydantic import AfterValidator, BaseModel, Field, ValidationError, create_model

from kgner.base.errors import InputError
from kgner_demo.transfers import validate_upload_path

# The type of a parameter `file`, or of the items of `files`. The files are deleted when the action returns.
UploadPath = Annotated[Path, AfterValidator(validate_upload_path)]
NonNegativeInt64 = Annotated[int, Field(ge=0, lt=2**62)]  # an index or id that fits an SQLite integer
_FIELD_PREFIX = "argument_"  # avoids collisions with the attributes of BaseModel


@cache
def _create_argument_model(action: Callable[..., Any]) -> type[BaseModel]:
    hints = get_type_hints(action, include_extras=True)
    _, *parameters = inspect.signature(action).parameters.values()
    fields: dict[str, Any] = {
        _FIELD_PREFIX + parameter.name: (
            hints[parameter.name],
            Field(... if parameter.default is parameter.empty else parameter.default, alias=parameter.name),
        )
        for parameter in parameters
    }
    return create_model(action.__name__, **fields)


def invoke_action(action: Callable[..., Any], page: object, raw_arguments: Mapping[str, Any]) -> Any:
    """Return `action(page, **arguments)`, or raise `InputError` if `raw_arguments` do not fit its annotations."""
    try:
        validated = _create_argument_model(action).model_validate(raw_arguments)
    except ValidationError as error:
        first_error = error.errors()[0]
        if isinstance(cause := first_error.get("ctx", {}).get("error"), InputError):
            raise cause from None
        name = first_error["loc"][0]
        raise InputError('the value of "{name}" cannot be used here. Correct it, or reload.', name=name) from None
    arguments = {name.removeprefix(_FIELD_PREFIX): value for name, value in validated}
    try:
        return action(page, **arguments)
    finally:
        for file in [arguments["file"]] if "file" in arguments else arguments.get("files", ()):
            if isinstance(file, Path):
                file.unlink(missing_ok=True)
