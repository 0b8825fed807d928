"""Files of jobs or of parameters: JSON, JSON Lines, YAML, CSV and TSV. Every value stays as it was typed."""

import base64
import json
import re
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from cardhour.cli.fields import retry_of
from cardhour.cli.tables import read_table
from cardhour.errors import CardhourError
from cardhour.jobs.declaring import FILE_NAME
from cardhour.jobs.request import Table, Texts, declarations
from cardhour.text import lookalike_hint, read_text
from cardhour.transfer.requests import each_request
from cardhour.transfer.requirements import with_texts

DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".csv", ".tsv", ".xlsx", ".xls")
_TYPES = {name: kind for name, kind, _ in declarations()}
_FIELDS = (*_TYPES, *(field.alias for _, _, field in declarations() if field.alias))


class Entry(NamedTuple):
    where: str  # for messages
    value: Any


def read_jobs(path: Path) -> list[Entry]:
    """A file's requests. An entry may also be a whole batch."""
    if path.suffix.lower() not in DATA_SUFFIXES and not _is_table(path):
        return [Entry(str(path), {"script_base64": base64.b64encode(path.read_bytes()).decode()})]
    entries, tabular = _read(path, _FIELDS, strict=True)
    if tabular:
        entries = [Entry(where, _request(cells, where)) for where, cells in entries]
    return [
        Entry(where, each_request(value, partial(_with_named_files, path.parent))) for where, value in entries
    ]


def _with_named_files(folder: Path, request: dict[str, Any]) -> dict[str, Any]:
    """A file of jobs may name a requirements file that lies beside it, in place of giving its text."""
    for field in ("requirements", "conda_file"):
        if isinstance(value := request.get(field), str) and FILE_NAME.fullmatch(value):
            request = request | {field: folder / value}
    return with_texts(request)


def read_rows(path: Path, names: Collection[str]) -> list[Entry]:
    return _read(path, names, strict=False)[0]


def _is_table(path: Path) -> bool:
    """Excel saves tab-separated text as .txt."""
    return path.suffix.lower() == ".txt" and bool(
        re.search(r'(?im)(^|\t)"?command"?\t|\t"?command"?$', read_text(path))
    )


def _read(path: Path, known: Collection[str], strict: bool) -> tuple[list[Entry], bool]:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls"):
        raise CardhourError(f"{path} is a workbook. Save the sheet as CSV.")
    text = read_text(path)
    if suffix in (".yaml", ".yml"):
        documents = _yaml(text, path)
    elif "json" in suffix:
        documents = _json(text, path)
    else:
        return [
            Entry(f"{path}, line {row.line}", row.cells) for row in read_table(text, str(path), known, strict)
        ], True
    values = [
        value for document in documents for value in (document if isinstance(document, list) else [document])
    ]
    if not values or not all(isinstance(value, dict) for value in values):
        raise CardhourError(f"{path} must hold an object of fields, or a list of such objects.")
    return [Entry(f"{path}, entry {number}", value) for number, value in enumerate(values, 1)], False


def _json(text: str, path: Path) -> list[Any]:
    """One document, or one to a line."""
    decoder, documents, position = json.JSONDecoder(parse_float=str, object_pairs_hook=_unique), [], 0
    try:
        while (position := re.compile(r"\s*").match(text, position).end()) < len(text):  # type: ignore[union-attr]
            document, position = decoder.raw_decode(text, position)
            documents.append(document)
    except (ValueError, RecursionError) as error:
        odd = re.match("[“”‘’，：/#'`\u00a0\u3000]", text[getattr(error, "pos", 0) :])
        raise CardhourError(
            f"{path} is not valid JSON: {error}." + (f" JSON has no {odd[0]!r} there." if odd else "")
        ) from error
    return documents


def _unique(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    if len(found := dict(pairs)) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"'{next(name for name in names if names.count(name) > 1)}' is given twice")
    return found


class _AsTyped(yaml.SafeLoader):
    """YAML would read `no` as false, `007` as 7 and `1:30:00` as 5400."""

    yaml_implicit_resolvers = {
        first: [(tag, form) for tag, form in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        _unique([(str(key.value), None) for key, _ in node.value])
        return super().construct_mapping(node, deep)


def _yaml(text: str, path: Path) -> list[Any]:
    try:
        return [document for document in yaml.load_all(text, _AsTyped) if document is not None]
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        hint = " Put quotes around a value that begins with {{." if re.search(r"[:-] +\{\{", text) else ""
        words = " ".join(str(error).split())
        raise CardhourError(f"{path} is not valid YAML: {words}.{hint or lookalike_hint(text)}") from error


def _request(cells: dict[str, str], where: str) -> dict[str, Any]:
    request: dict[str, Any] = {}
    for column, cell in cells.items():
        field, _, key = column.partition(".")
        if not cell:
            continue
        if key:
            request.setdefault(field, {})[key] = cell
        elif _TYPES.get(field) == Table:
            raise CardhourError(f"{where}: give each of `{field}` a column of its own, such as {field}.NAME.")
        else:
            request[field] = _cell_value(field, cell)
    return request


def _cell_value(field: str, cell: str) -> Any:
    if field == "retry":
        return retry_of(cell)
    if field == "modules":
        return re.split(r"[\s,;]+", cell)
    # Scheduler options hold commas of their own, and are read as one line of directives anyway.
    if _TYPES.get(field) == Texts and field != "scheduler_options":
        return [item.strip() for item in re.split(r"[;,](?![^\[]*\])", cell)]  # not within gpu[1,3]
    return cell
