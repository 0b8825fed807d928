"""Putting a parameter into shell text so that it stays data, wherever its placeholder stands."""

import re
import shlex
from collections.abc import Callable, Iterator

PLACEHOLDER = re.compile(r"\{\{ *([^\W\d][\w .-]{0,98}?) *\}\}")
Quoting = Callable[[str], str]

_PLAIN = re.compile(r"[\w.+@%/,:=-]+")
_TOKEN = re.compile(
    rf"(?P<name>{PLACEHOLDER.pattern})|\\(?!\{{\{{).|\$?\(\(|\$\(|\$\{{(?!\{{)|\$'|\$\[|\[\[|\]\]|<<<"
    r"""|<<-? *(?P<quote>["'\\]?)(?P<end>[\w.-]+)["']?|<<|\bcase\b|[#'"`()}\]\n]""",
    re.DOTALL,
)
_CLOSERS = {"'": "'", '"': '"', "$'": "'", "`": "`", "${": "}", "$(": ")", "(": ")", "[[": "]]", "$[": "]"}
_UNSURE = {
    "`": "backquotes",
    "${": "${…}",
    "$'": "$'…'",
    "[[": "[[ … ]]",
    "((": "arithmetic",
    "$[": "arithmetic",
}


def _only_plain(where: str) -> Quoting:
    def check(value: str) -> str:
        if not _PLAIN.fullmatch(value):
            raise ValueError(
                f"Inside {where}, a value may hold only letters, digits and . + @ % / , : = -. "
                "Pass it through `env` instead."
            )
        return value

    return check


def _bare(value: str) -> str:
    return value if _PLAIN.fullmatch(value) else shlex.quote(value)


def _single(value: str) -> str:
    return value.replace("'", "'\\''")


def _double(value: str) -> str:
    return re.sub(r'([\\"$`])', r"\\\1", value)


def _comment(value: str) -> str:
    return " ".join(value.splitlines())


def _document(end: str, expands: bool) -> Quoting:
    def quote(value: str) -> str:
        if len(value.splitlines()) > 1 or value.endswith("\n") or (value.strip() and value.strip() in end):
            raise ValueError("Inside a here-document, a value must be one line, and no part of its end word.")
        return re.sub(r"([\\$`])", r"\\\1", value) if expands else value

    return quote


def _after(before: str, quoting: Quoting) -> Quoting:
    """Keep a value from joining a `$`, a variable's name or a backslash just before it."""
    if re.search(r"(?<!\\)(\\\\)*(\\|\$)$", before):
        return _only_plain("text that ends in $ or a backslash")
    if re.search(r"\$\w+$", before) and quoting in (_bare, _double):
        return lambda value: '""' + quoting(value)
    return quoting


def shell_quotings(text: str, script: bool) -> list[Quoting]:
    """How to quote each placeholder of shell text, in order."""
    first = text.lstrip("\ufeff \t\r\n").partition("\n")[0]
    if script and first.startswith("#!") and not re.search(r"\b(ba|z|k|da)?sh\b", first):
        return [_only_plain("a script that is not shell")] * len(PLACEHOLDER.findall(text))
    return list(_scan(text))


def _scan(text: str) -> Iterator[Quoting]:
    stack: list[str] = []
    documents: list[tuple[str, bool]] = []
    lost = ""  # why the shell's state can no longer be followed
    position = 0
    while token := _TOKEN.search(text, position):
        word, top, position = token[0], stack[-1] if stack else "", token.end()
        before = text[max(0, token.start() - 200) : token.start()]
        if token["name"]:
            unsure = lost or next((_UNSURE[opened] for opened in stack if opened in _UNSURE), "")
            if unsure == "[[ … ]]" and top in ("'", '"') and not re.search(r" -(eq|ne|lt|le|gt|ge|v) ", text):
                unsure = ""
            quoting = _only_plain(unsure) if unsure else {"'": _single, '"': _double}.get(top, _bare)
            yield quoting if top == "'" else _after(before, quoting)
        elif top == "'" or top == "$'":
            if word.endswith("'") and (top == "'" or word == "'") and not token["end"]:
                stack.pop()
            elif top == "'" or token["end"]:
                position = token.start() + 1  # nothing but a quote is special here
        elif word == _CLOSERS.get(top) or (top == "((" and word == ")"):
            stack.pop()
        elif word in ("$(", "${", "`", "$[") or word == "$((":
            stack += ["((", "(("] if word == "$((" else [word]
        elif top == '"':
            position = position if word.startswith("\\") else token.start() + 1
        elif word in ("'", '"', "$'", "(", "[[", "(("):
            stack += ["((", "(("] if word == "((" else [word]
        elif word == "case" and "$(" in stack:
            lost = "text after a `case` within $( )"
        elif word == "<<" and "((" not in stack:
            lost = "text after this kind of here-document"
        elif token["end"] and "((" not in stack:
            documents.append((token["end"], not token["quote"]))
        elif word == "#" and top != "${" and before[-1:] in " \t\n;&|(":
            end = text.find("\n", position) % (len(text) + 1)
            line = text[token.start() : end]
            quoting = _only_plain("a directive") if re.match("#(SBATCH|BSUB|HOST|!)", line) else _comment
            yield from [quoting] * len(PLACEHOLDER.findall(line))
            position = end
        elif word == "\n":
            for end_word, expands in documents:
                closing = re.compile(rf"^\s*{re.escape(end_word)}\r?$", re.MULTILINE).search(text, position)
                body = text[position : closing.start() if closing else len(text)]
                nested = expands and re.search(r"\$[({\[]|`|[$\\]\{\{", body)
                quoting = (
                    _only_plain("a here-document with substitutions")
                    if nested
                    else _document(end_word, expands)
                )
                yield from [quoting] * len(PLACEHOLDER.findall(body))
                position = closing.end() if closing else len(text)
            documents.clear()
