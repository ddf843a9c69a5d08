"""Cuts a script into commands and blocks. shlex would lose the quotes, which decide how a word expands."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\))*+\)"
EXPANSION = rf"\${_PARENTHESES}|\$\{{(?:[^{{}}]|\{{[^{{}}]*+\}})*+\}}|\$(?:[A-Za-z_]\w*|[\d@*#?!$])|`[^`]*+`"
QUOTED = rf"""'[^']*+'|"(?:\\.|{EXPANSION}|[^"\\])*+\""""
WORD = rf"""(?:{QUOTED}|\\.|{EXPANSION}|[^\s'"\\;&|()<>`])++"""
_TOKEN = re.compile(
    r"(?P<space>[^\S\n]+|#[^\n]*)"
    r"|(?P<redirection>\d?(?:<<<|<<-?|>>|[<>]&?)|&>>?)"
    r"|(?P<function>(?:function +)?[\w-]+ *\( *\)|function +[\w-]+)"
    rf"|(?P<word>\w+\+?={_PARENTHESES}|(?=\(\(){_PARENTHESES}|{WORD})"
    r"|(?P<separator>;;&?|&&|\|\||\|&|[\n;&|()])",
    re.DOTALL,
)
_CLOSERS = {
    "for": "done",
    "select": "done",
    "while": "done",
    "until": "done",
    "if": "fi",
    "case": "esac",
    "{": "}",
    "(": ")",
}
# Words that are a whole command when they begin one.
_OPENING_WORDS = ("while", "until", "if", "case", "{", "do", "then", "elif", "else")
_SURE_TO_SUCCEED = re.compile(r"cd$|export$|\w+=")
_MAX_QUOTED_LINES = 1000
_MAX_BLOCK_LINES = 50_000
_MAX_DEPTH = 12


class NotShell(Exception):
    """Lines that began like shell and are not, such as a Python traceback's `for`."""


class Command(NamedTuple):
    line: int
    words: list[str]  # As they are written, and without redirections.
    is_conditional: bool = False  # Whether it follows a && or || that may stop short of it.
    input: str | None = None  # A here-string or a here-document, as a word.
    input_end: str | None = None  # The line that ends a here-document, until that is read.


class Block(NamedTuple):
    """A loop, a branch, a group or a function. The first word of its head says which."""

    head: Command
    body: list["Command | Block"]
    input: str | None = None


class Parser:
    """Reads from one line on, and takes as many more as its quotes and blocks need."""

    def __init__(self, first: tuple[int, str], following: Iterator[tuple[int, str]]) -> None:
        self.lines = [first]  # All that it has taken.
        self._following = following
        self._commands: list[Command] = []  # The rest of the last line.

    def parse(self, quotes_span_lines: bool) -> list[Command | Block]:
        self._commands = self._split(*self.lines[0], quotes_span_lines)
        nodes = []
        while self._commands:
            nodes.append(self._node(self._commands.pop(0), depth=0))
        return nodes

    def _node(self, command: Command, depth: int) -> Command | Block:
        keyword = command.words[0]
        if depth > _MAX_DEPTH:
            raise NotShell
        if keyword == "function":
            return Block(command, [self._node(self._next_command(), depth + 1)])
        if keyword not in _CLOSERS:
            return command
        if keyword in ("for", "select") and self._next_command().words != ["do"]:
            raise NotShell
        body = []
        while (inner := self._next_command()).words != [_CLOSERS[keyword]]:
            body.append(self._node(inner, depth + 1))
        return Block(command, body, input=inner.input)

    def _next_command(self) -> Command:
        while not self._commands:
            self._commands = self._split(*self._next_line(), quotes_span_lines=True)
        return self._commands.pop(0)

    def _next_line(self) -> tuple[int, str]:
        if len(self.lines) > _MAX_BLOCK_LINES or not (line := next(self._following, None)):
            raise NotShell
        self.lines.append(line)
        return line

    def _split(self, number: int, text: str, quotes_span_lines: bool) -> list[Command]:
        if text.lstrip().startswith("#"):
            return [Command(number, [text.lstrip()])]
        while (tokens := _tokens(text)) is None:
            if not quotes_span_lines or text.count("\n") > _MAX_QUOTED_LINES:
                raise NotShell
            text += "\n" + self._next_line()[1]
        return [self._with_here_document(command) for command in _commands(number, tokens)]

    def _with_here_document(self, command: Command) -> Command:
        if command.input_end is None:
            return command
        lines = []
        while (text := self._next_line()[1]).strip() != command.input_end:
            lines.append(text.replace('"', '\\"'))
        return command._replace(input='"' + "\n".join(lines) + '"', input_end=None)


def _tokens(text: str) -> list[re.Match[str]] | None:
    """None if a quote or an array is still open."""
    tokens = []
    position = 0
    while position < len(text):
        if not (token := _TOKEN.match(text, position)):
            return None
        position = token.end()
        if token.lastgroup == "word" and token[0].endswith(("=", "$")) and text.startswith("(", position):
            return None
        if token.lastgroup != "space":
            tokens.append(token)
    return tokens


def _commands(line: int, tokens: list[re.Match[str]]) -> Iterator[Command]:
    command = Command(line, [])
    redirection = None
    for token in tokens:
        text, kind = token[0], token.lastgroup
        if kind == "separator":
            if command.words:
                yield command
            if text in ("(", ")") or text.startswith(";;"):
                yield Command(line, [text[:2]])
            command = Command(line, [], is_conditional=text == "||" or (text == "&&" and _may_fail(command)))
        elif redirection == "<<<":
            command = command._replace(input=text)
        elif redirection in ("<<", "<<-"):
            command = command._replace(input_end=text.strip("'\"\\"))
        elif redirection or kind == "redirection":
            pass
        elif kind == "function" and not command.words:
            yield Command(line, ["function", text.removeprefix("function ").strip("() ")])
        elif text in _OPENING_WORDS and not command.words:
            yield command._replace(words=[text])
            command = Command(line, [])
        else:
            command.words.append(text)
        redirection = text if kind == "redirection" else None
    if command.words:
        yield command


def _may_fail(command: Command) -> bool:
    return command.is_conditional or not (command.words and _SURE_TO_SUCCEED.match(command.words[0]))
