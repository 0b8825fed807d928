"""A batch's template: a request whose `{{name}}` placeholders each row fills in."""

import base64
from collections.abc import Callable, Mapping
from typing import Any

from marshmallow import ValidationError

from cardhour import text as texts
from cardhour.errors import did_you_mean
from cardhour.jobs.request import JobRequest
from cardhour.jobs.schema import RequestFieldsSchema, build
from cardhour.scripts.placeholders import PLACEHOLDER, Quoting, shell_quotings

Parameters = Mapping[str, str]
Filler = Callable[[Parameters], Any]
_FIELDS = RequestFieldsSchema()


class Template:
    """Fields with no placeholder are checked once, so that a row is cheap. Raises ValidationError."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self.names: dict[str, str] = {}  # each parameter that it uses, and a field that does
        self._fillers: dict[str, Filler] = {}
        fields = _with_script_as_text(fields)
        for field, value in fields.items():
            if field in _FIELDS.fields and (
                filler := self._compile(field, value, field in ("command", "script"))
            ):
                self._fillers[field] = filler
        self._fixed = _FIELDS.load(
            {field: value for field, value in fields.items() if field not in self._fillers}
        )

    def fill(self, parameters: Parameters) -> JobRequest:
        data, errors = dict(self._fixed), {}
        for field, filler in self._fillers.items():
            try:
                value = filler(parameters)
                if value != "":  # an empty cell leaves its field out
                    data[field] = _FIELDS.fields[field].deserialize(value)
            except KeyError as error:
                name = error.args[0]
                errors[field] = [f"{{{{{name}}}}} names no parameter. {did_you_mean(name, parameters)}"]
            except ValidationError as error:
                errors[field] = error.messages  # type: ignore[assignment]
            except ValueError as error:
                errors[field] = [str(error)]
        if errors:
            raise ValidationError(errors)
        return build(data)

    def _compile(self, field: str, value: Any, shell: bool = False) -> Filler | None:
        """None for a value with no placeholder."""
        if isinstance(value, list | dict):
            flat = [item for pair in value.items() for item in pair] if isinstance(value, dict) else value
            fillers = [self._compile(field, item) for item in flat]

            def fill_all(parameters: Parameters) -> Any:
                items = [
                    filler(parameters) if filler else item for filler, item in zip(fillers, flat, strict=True)
                ]
                return dict(zip(items[::2], items[1::2], strict=True)) if isinstance(value, dict) else items

            return fill_all if any(fillers) else None
        head, *pieces = PLACEHOLDER.split(value) if isinstance(value, str) else [""]
        if not pieces:
            return None
        names = pieces[::2]
        self.names |= dict.fromkeys(names, field)
        quotings: list[Quoting] = [str] * len(names)
        if shell:
            quotings = shell_quotings(value, script=field == "script")
        elif field == "scheduler_options":
            quotings = shell_quotings(f"#SBATCH {value}", script=False)
        if len(quotings) != len(names):
            raise ValidationError(
                {field: ["A placeholder stands where its quoting is unclear. Use `env` for it."]}
            )
        slots = list(zip(names, quotings, pieces[1::2], strict=True))
        return lambda parameters: (
            head + "".join([quote(parameters[name]) + rest for name, quote, rest in slots])
        )


def _with_script_as_text(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    try:
        script = texts.decode(base64.b64decode(fields["script_base64"]))[0]
    except (KeyError, TypeError, ValueError):
        return fields  # absent, or a fault that validation will name
    if "script" in fields or not PLACEHOLDER.search(script):
        return fields
    return {"script": script} | {field: value for field, value in fields.items() if field != "script_base64"}
