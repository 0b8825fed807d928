"""marshmallow fields whose errors say how to mend the value."""

import base64
import binascii
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

from marshmallow import EXCLUDE, Schema, ValidationError, fields, validate, validates_schema

from cardhour.errors import did_you_mean

MAX_SCRIPT_BYTES = 4 * 1024 * 1024
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_NOT_ONE_LINE = re.compile("[\0-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")


class Strict(Schema):
    """Refuses an unknown field by naming the nearest known one."""

    error_messages = {"type": "Must be a JSON object."}

    class Meta:
        unknown = EXCLUDE

    @validates_schema(pass_original=True, skip_on_field_errors=False)
    def _refuse_unknown(self, data: Any, original: Any, **_: Any) -> None:
        if isinstance(original, Mapping):
            known = {field.data_key or name for name, field in self.load_fields.items()}
            if unknown := [str(key) for key in original if key not in known][:20]:
                raise ValidationError(
                    {key: [f"Unknown field. {did_you_mean(key, known)}"] for key in unknown}
                )


class Text(fields.String):
    """Any text that a file or an environment variable can hold."""

    default_error_messages = {"invalid": "Must be text. Put the value in quotes."}

    def __init__(self, longest: int, about: str = "", **options: Any) -> None:
        super().__init__(metadata={"description": about} if about else {}, **options)
        self.longest = longest

    def _deserialize(self, value: Any, attr: str | None, data: Any, **_: Any) -> str:
        if not isinstance(value, str):
            raise self.make_error("invalid")
        if len(value) > self.longest:
            raise ValidationError(f"Too long: the most is {self.longest:,} characters.")
        if _NOT_TEXT.search(value):
            raise ValidationError("Holds a NUL or half a Unicode character, which is binary data, not text.")
        return value


class Line(Text):
    """Text with no line break, so that it can never begin another directive or header."""

    def _deserialize(self, value: Any, attr: str | None, data: Any, **_: Any) -> str:
        line = super()._deserialize(value, attr, data)
        if _NOT_ONE_LINE.search(line):
            raise ValidationError("Must be one line. Remove the line break or control character.")
        if not line.strip():
            raise ValidationError("Must not be empty. Leave the field out instead.")
        return line


class Measure(Line):
    """Text with a unit, which `parse` must be able to read."""

    def __init__(self, parse: Callable[[str], object], about: str, **options: Any) -> None:
        super().__init__(2000, about, **options)
        self.parse = parse

    def _deserialize(self, value: Any, attr: str | None, data: Any, **_: Any) -> str:
        line = super()._deserialize(str(value) if type(value) in (int, TypedNumber) else value, attr, data)
        try:
            self.parse(line)
        except ValueError as error:
            raise ValidationError(str(error)) from error
        return line


class Count(fields.Integer):
    """A whole number, also as the digits that a spreadsheet or a placeholder gives."""

    default_error_messages = {"invalid": "Must be a whole number, such as 2."}

    def __init__(self, least: int, most: int, about: str = "", **options: Any) -> None:
        bounds = validate.Range(least, most, error="Must be between {min} and {max}.")
        super().__init__(strict=True, validate=bounds, metadata={"description": about}, **options)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **_: Any) -> int:
        if isinstance(value, str) and (digits := re.fullmatch(r"\s*(-?\d{1,18})(\.0+)?\s*", value)):
            value = int(digits[1])
        return super()._deserialize(value, attr, data)


class Flag(fields.Boolean):
    default_error_messages = {"invalid": "Must be true or false."}
    truthy = fields.Boolean.truthy | {"是"}
    falsy = fields.Boolean.falsy | {"否"}


class Several(fields.List[Any]):
    """A list, or its one item alone."""

    def __init__(self, item: fields.Field[Any], most: int, about: str = "", **options: Any) -> None:
        super().__init__(item, metadata={"description": about}, **options)
        self.most = most

    def _deserialize(self, value: Any, attr: str | None, data: Any, **_: Any) -> Any:
        if isinstance(value, list) and len(value) > self.most:
            raise ValidationError(f"Too many: the most is {self.most:,}.")
        return tuple(super()._deserialize([value] if isinstance(value, str) else value, attr, data))


class TypedNumber(float):
    """A number from JSON that remembers how it was written, so that `1e-3` stays `1e-3`."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


class Scalar(Text):
    """Text, or a number standing for the text that it was written as."""

    def _deserialize(self, value: Any, attr: str | None, data: Any, **_: Any) -> str:
        return super()._deserialize(str(value) if type(value) in (int, TypedNumber) else value, attr, data)


class Moment(fields.Field[float]):
    def __init__(self, about: str) -> None:
        super().__init__(metadata={"description": about, "type": "string", "format": "date-time"})

    def _deserialize(self, value: Any, attr: str | None, data: Any, **_: Any) -> float:
        try:  # an unescaped + in a query arrives as a space
            moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d) |(?<=\.\d{3}) ", "+", str(value).upper()))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError) as error:
            raise ValidationError("Write a time as 2026-03-01T08:00:00Z.") from error


class Command(fields.Field[str | tuple[str, ...]]):
    _text = Text(1024 * 1024)
    _words = Several(Scalar(100_000), 10_000)

    def _deserialize(self, value: Any, attr: str | None, data: Any, **_: Any) -> str | tuple[str, ...]:
        if not isinstance(value, str | list):
            raise ValidationError("Must be shell text, or a list of arguments.")
        command: Any = (self._text if isinstance(value, str) else self._words).deserialize(value)
        if not (command if isinstance(command, str) else "".join(command[:1])).strip():
            raise ValidationError("Must not be empty: say what to run.")
        return command  # type: ignore[no-any-return]


def choice(*values: str, about: str = "", **options: Any) -> Line:
    return Line(
        200,
        about,
        validate=validate.OneOf(list(map(str, values)), error="Must be one of: {choices}."),
        **options,
    )


def matching(pattern: str, error: str) -> Callable[[str], None]:
    compiled = re.compile(pattern)

    def check(value: str) -> None:
        if not compiled.fullmatch(value):
            raise ValidationError(error)

    return check


def table(key: fields.Field[Any], value: fields.Field[Any], most: int, about: str) -> fields.Dict:
    size = validate.Length(max=most, error="Too many entries: the most is {max}.")
    return fields.Dict(keys=key, values=value, validate=size, metadata={"description": about})


def check_script_size(script: str | bytes) -> None:
    if len(script.encode() if isinstance(script, str) else script) > MAX_SCRIPT_BYTES:
        raise ValidationError("The script is over 4 MiB. Keep data in files beside it.")


def check_base64(encoded: str) -> None:
    try:
        check_script_size(base64.b64decode("".join(encoded.split()), validate=True))
    except (binascii.Error, ValueError) as error:
        raise ValidationError("Not base64. Encode the file with `base64`, or send it as `script`.") from error


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in url
    except ValueError:
        sound = False
    if not sound:
        raise ValidationError("Must be an http:// or https:// address.")


def check_file_name(name: str) -> None:
    parts = name.split("/")
    if {"", ".", ".."} & set(parts) or any(len(part.encode()) > 255 for part in parts):
        raise ValidationError("Must be a relative path inside the job's folder, such as conf/run.yaml.")
    if parts[0] in (".cardhour", "job.sh", "stdout.log", "stderr.log"):
        raise ValidationError(f"Cardhour keeps '{parts[0]}' for itself. Choose another name.")
