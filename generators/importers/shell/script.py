"""Follows a script's assignments, `for` loops and functions.

Conditions are not decided: every branch is read, and a variable that one may have changed is unknown after it.
So a command is either what the shell would run, or has UNKNOWN in it.
"""

import itertools
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeGuard

from generators.importers.reading import LineError
from generators.importers.shell.grammar import WORD, Block, Command, NotShell, Parser
from generators.importers.shell.words import ARGUMENTS, UNKNOWN, UNSEEN, Values, Variables
from generators.importers.tally import Tally

Line = tuple[int, str]
Changes = dict[str, list[Values]]  # What each variable may have been set to.

_DECLARATIONS = ("export", "readonly", "declare", "typeset", "local")
_SET = rf"[A-Za-z_]\w*+\+?=(?:{WORD})?+"
# How a line of a script may begin, and one of a log seldom does.
_START = re.compile(
    r"\s*+(?:(?P<script>#!.*sh\b|function +[\w-]+ *[({]|[\w-]++ *\(\) *(?:\{|$))"
    rf"""|(?P<assignment>(?:{"|".join(_DECLARATIONS)}) +[\w-]|[A-Za-z_]\w*+\+?=(?:\(|"[^"]*$|'[^']*$))"""
    rf"|{_SET}(?: +{_SET})*+\s*(?:$|[;#]|&&)"
    r"|for *(?:\w+ +in |\(\()|(?:while|until|if) +(?:!|\[|\(\(|read |IFS=|test |true)|case +\S+ +in\b"
    r"|(?:IFS=\S* +)?read +[\w-]|(?:unset|let) +[\w\"]|set +--|\(\(\w)"
)
_PLAIN_ASSIGNMENTS = re.compile(r"(?: *+[A-Za-z_]\w*+=[\w./+-]*+)++")
_VARIABLE = re.compile(r"\$[\w{(@*]")
_SOURCE = re.compile(r"(?:^|[;&|{])\s*+(?:source|\.)[ \t]+\S")
_ASSIGNMENT = re.compile(r"(?P<name>[A-Za-z_]\w*)(?P<index>\[[^]]*\])?(?P<appends>\+?)=(?P<value>.*)", re.DOTALL)
_ELEMENT = re.compile(rf"#[^\n]*|({WORD})", re.DOTALL)
_UPDATE = re.compile(r"\s*(?P<name>\w+)\s*(?P<operator>[-+*/%]|<<|>>|)=(?!=)(?P<operand>.*)")
_STEP = re.compile(r"\s*(?:(\+|-)\1(\w+)|(\w+)(\+|-)\4)\s*")
_CLIENT = "-bench"
_CALL = "-bench -"
_MAX_STEPS = 2_000_000
_MAX_CALL_DEPTH = 8
_MAX_VARIABLES = 10_000
_ALL_BRANCHES = "assumed that every command of the script runs, whatever its conditions"


def expand_script(lines: Iterable[Line], tally: Tally) -> Iterator[Line]:
    """Each command that a script would run, and every other line as it is."""
    rest = iter(lines)
    script = _Script(tally)
    for line in rest:
        text = line[1]
        start = _START.match(text)
        if not (start or script.is_certain or _needs_the_shell(text)):
            yield line
            continue
        if _PLAIN_ASSIGNMENTS.fullmatch(text) and _CLIENT not in text:
            script.postpone(text)
            continue
        script.is_certain |= bool(start and start["script"])
        parser = Parser(line, rest)
        try:
            nodes = parser.parse(quotes_span_lines=script.is_certain or bool(start and start["assignment"]))
        except NotShell:
            script.forget_assignments(text for _, text in parser.lines)
            yield from parser.lines
        else:
            yield from script.run(nodes)
    yield from script.leftovers()


def _needs_the_shell(text: str) -> bool:
    """Whether it uses a variable or reads another file. Searching for plain text first is faster."""
    if "$" in text and _VARIABLE.search(text):
        return True
    return ("source" in text or ". " in text) and bool(_SOURCE.search(text))


class _Script:
    def __init__(self, tally: Tally) -> None:
        self.is_certain = False  # Whether every line is shell, as after #!/bin/sh.
        self._tally = tally
        self._variables = Variables()
        self._functions: dict[str, Block] = {}
        self._called: set[str] = set()
        self._stored: dict[str, Line] = {}  # Variables that hold a command.
        self._hidden: list[dict[str, Values | None]] = []  # For each running function, what its locals hide.
        self._output: list[Line] = []
        self._notes: list[Line] = []
        self._steps = 0
        self._postponed: list[str] = []

    def postpone(self, assignments: str) -> None:
        """A log may have a million lines such as `step=1 loss=0.5`, whose values nothing will need."""
        if len(self._postponed) > _MAX_VARIABLES:
            self._postponed, self._variables = [], Variables()
        self._postponed.append(assignments)

    def _catch_up(self) -> None:
        for word in " ".join(self._postponed).split():
            if assignment := _ASSIGNMENT.fullmatch(word):
                self._assign(assignment, line=0)
        self._postponed = []

    def run(self, nodes: list[Command | Block]) -> list[Line]:
        self._output, self._notes, self._steps = [], [], 0
        self._catch_up()
        self._run_all(nodes)
        for line, note in dict.fromkeys(self._notes):
            self._tally.add(line, [note])
        if len(self._variables.values) > _MAX_VARIABLES:  # They are a log's, then.
            self._variables = Variables()
        return self._output

    def leftovers(self) -> Iterator[Line]:
        """Commands in functions that nothing calls, and in variables that nothing uses."""
        self._variables.values[ARGUMENTS] = (UNKNOWN,)
        for name, function in list(self._functions.items()):
            if name not in self._called:
                yield from self.run(function.body)
        yield from (line for name, line in self._stored.items() if name not in self._variables.used)

    def forget_assignments(self, texts: Iterable[str]) -> None:
        for text in texts:
            for name in re.findall(r"\b([A-Za-z_]\w*)(?:\+?=| in )", text):
                self.postpone(f"{name}={UNKNOWN}")

    def _forget(self, names: Iterable[str]) -> None:
        self._variables.values.update(dict.fromkeys(names, (UNKNOWN,)))

    def _forget_all(self) -> None:
        """Unseen code may set any variable. It is trusted to leave the arguments, IFS and the client alone."""
        values = self._variables.values
        names = [name for name, value in values.items() if not " ".join(value).endswith(_CLIENT)]
        self._forget({UNSEEN, *names} - {ARGUMENTS, "IFS"})

    def _run_all(self, nodes: Iterable[Command | Block]) -> None:
        for node in nodes:
            if (node.head if isinstance(node, Block) else node).is_conditional:
                changes: Changes = {}
                with self._undone(changes):
                    self._run(node)
                self._merge(changes)
            else:
                self._run(node)

    def _run_perhaps(self, nodes: list[Command | Block]) -> None:
        """Each branch starts from the same values, and what any of them changes is unknown afterwards."""
        changes: Changes = {}
        for is_end, branch in itertools.groupby(nodes, key=_ends_branch):
            if not is_end:
                with self._undone(changes):
                    self._run_all(branch)
        self._merge(changes)

    @contextmanager
    def _undone(self, changes: Changes) -> Iterator[None]:
        """Takes back the assignments made meanwhile, and adds them to `changes`."""
        before = dict(self._variables.values)
        yield
        for name, value in self._variables.values.items():
            if before.get(name) != value:
                changes.setdefault(name, []).append(value)
        self._variables.values = before

    def _merge(self, changes: Changes) -> None:
        """A variable that may have changed is unknown, unless it holds a path of one client either way."""
        values = self._variables.values
        for name, outcomes in changes.items():
            programs = {" ".join(value).rpartition("/")[2] for value in [*outcomes, values.get(name, ())]} - {""}
            is_one_client = len(programs) == 1 and programs.pop().endswith(_CLIENT)
            values[name] = outcomes[0] if is_one_client and outcomes[0] != ("",) else (UNKNOWN,)

    def _run(self, node: Command | Block) -> None:
        command = node.head if isinstance(node, Block) else node
        self._count_step(command.line)
        if isinstance(node, Block):
            self._run_block(node)
        elif command.words[0].startswith("#"):
            self._output.append((command.line, command.words[0]))
        else:
            self._run_command(command)
        substituted, self._variables.substituted = self._variables.substituted, []
        for text in substituted:
            self._run_text(command.line, text)

    def _count_step(self, line: int) -> None:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise LineError(line, f"the script's loops run more than the limit of {_MAX_STEPS:,} commands")

    def _run_text(self, line: int, text: str) -> None:
        try:
            self._run_perhaps(Parser((line, text), iter(())).parse(quotes_span_lines=False))
        except NotShell:
            self._output.append((line, text))

    def _run_block(self, block: Block) -> None:
        keyword, *words = block.head.words
        if keyword == "function":
            self._functions["".join(words[:1])] = block
        elif keyword == "{":
            self._run_all(block.body)
        elif keyword == "(":
            with self._undone(changes={}):
                self._run_all(block.body)
        elif keyword in ("if", "case"):
            start = len(self._output)
            self._run_perhaps(block.body)
            if any(_CALL in text for _, text in self._output[start:]):
                self._notes.append((block.head.line, _ALL_BRANCHES))
        elif keyword == "for" and words and words[0].startswith("(("):
            self._run_counting_loop(block, clauses=words[0][2:-2].split(";"))
        elif keyword == "for" and words:
            values = self._expand(words[2:] if words[1:] else ['"$@"'])
            if any(UNKNOWN in value or "*" in value for value in values):  # Which may be any number of words.
                self._forget_what_changes(block.body)
            for value in values:
                self._variables.values[words[0]] = (value,)
                self._count_step(block.head.line)
                self._run_all(block.body)
        elif keyword == "while" and block.input and _is_read(first := next(iter(block.body), None)):
            for text in self._variables.text(block.input).split("\n"):
                if text.strip() and not text.lstrip().startswith("#"):
                    self._run_all([first._replace(input=shlex.quote(text)), *block.body[1:]])
        else:
            self._forget(words[:1])
            self._run_unknown_loop(block.body)

    def _run_counting_loop(self, block: Block, clauses: list[str]) -> None:
        start, condition, step = (*clauses, "", "")[:3]
        self._update(start)
        while goes_on := self._variables.number(condition):
            self._count_step(block.head.line)
            self._run_all(block.body)
            self._update(step)
        if goes_on is None:
            self._forget(re.findall(r"(\w+)\s*=", start))
            self._run_unknown_loop(block.body)

    def _run_unknown_loop(self, body: list[Command | Block]) -> None:
        self._forget_what_changes(body)
        self._run_perhaps(body)

    def _forget_what_changes(self, body: list[Command | Block]) -> None:
        """A trial round shows which variables differ from one round to the next."""
        start = len(self._output)
        self._run_perhaps(body)
        del self._output[start:]

    def _expand(self, words: Iterable[str]) -> list[str]:
        return [field for word in words for field in self._variables.expand(word)]

    def _run_command(self, command: Command) -> None:
        words = list(command.words)
        assignments = []
        while words and (assignment := _ASSIGNMENT.fullmatch(words[0])):
            assignments.append(assignment)
            del words[0]
        if not words:
            for assignment in assignments:
                self._assign(assignment, command.line)
        elif words[0] in _DECLARATIONS:
            self._declare(words, command.line)
        elif words[0].startswith("(("):
            self._update(words[0][2:-2])
        elif words[0] == "read":
            environment = {each["name"]: self._variables.text(each["value"]) for each in assignments}
            self._read(words[1:], command.input, separators=environment.get("IFS"))
        elif expanded := self._expand(words):
            # A log's `cmd=rocblas-bench -m 4` looks like an assignment before a command.
            program = [each[0] for each in assignments[-1:] if _CLIENT in each[0]]
            self._run_expanded(program + expanded, command.line)
            if command.input and words != [":"] and _CLIENT in (text := self._variables.text(command.input)):
                self._output += [(command.line, each) for each in text.split("\n")]

    def _run_expanded(self, words: list[str], line: int) -> None:
        values = self._variables.values
        match words:
            case ["time", name, *arguments] | [name, *arguments] if name in self._functions:
                self._call(name, arguments)
            case ["set", "--", *arguments]:
                values[ARGUMENTS] = tuple(arguments)
            case ["shift", *count]:
                number = self._variables.number(count[0]) if count else 1
                is_known = number is not None and UNKNOWN not in values[ARGUMENTS][:number]
                values[ARGUMENTS] = values[ARGUMENTS][number:] if is_known else (UNKNOWN,)
            case ["unset", *names]:
                values.update(dict.fromkeys(names, ("",)))
            case ["let", *expressions]:
                self._update(",".join(expressions))
            case ["printf", "-v", name, *_] | ["mapfile" | "readarray" | "getopts", *_, name]:
                self._forget([name])
            case ["break" | "continue", *_]:
                self._notes.append((line, _ALL_BRANCHES))
            case ["source" | ".", _, *_]:
                self._forget_all()
            case ["eval", code] if code == UNKNOWN:
                self._forget_all()
            case ["eval", *rest] if len(self._hidden) < _MAX_CALL_DEPTH:
                self._hidden.append({})
                self._run_text(line, " ".join(rest))
                self._hidden.pop()
            case ["echo" | "printf", *rest]:
                if _CALL in " ".join(rest):
                    self._notes.append((line, "skipped a command that is only printed"))
            case _:
                self._output.append((line, " ".join(words).replace("\n", " ")))

    def _call(self, name: str, arguments: list[str]) -> None:
        self._called.add(name)
        if len(self._hidden) >= _MAX_CALL_DEPTH:
            return
        self._hidden.append({ARGUMENTS: self._variables.values[ARGUMENTS]})
        self._variables.values[ARGUMENTS] = tuple(arguments)
        self._run_all(self._functions[name].body)
        for variable, value in self._hidden.pop().items():
            if value is None:
                self._variables.values.pop(variable, None)
            else:
                self._variables.values[variable] = value

    def _declare(self, words: list[str], line: int) -> None:
        for word in words[1:]:
            assignment = _ASSIGNMENT.fullmatch(word)
            name = assignment["name"] if assignment else word
            if self._hidden and words[0] != "export":
                self._hidden[-1].setdefault(name, self._variables.values.get(name))
            if "-A" in words or "-i" in words or "-n" in words:
                self._forget([name])
            elif assignment:
                self._assign(assignment, line)
            elif words[0] == "local":
                self._variables.values[name] = ("",)

    def _assign(self, assignment: re.Match[str], line: int) -> None:
        name, text = assignment["name"], assignment["value"]
        variables = self._variables
        is_array = text.startswith("(")
        value = tuple(self._expand(filter(None, _ELEMENT.findall(text[1:-1])))) if is_array else (variables.text(text),)
        if assignment["appends"]:
            variables.used.add(name)
            old = variables.values.get(name, ())
            value = old + value if is_array else ("".join(old[:1] + value), *old[1:])
        if (earlier := self._stored.pop(name, None)) and name not in variables.used:
            self._output.append(earlier)
        if _CLIENT in (joined := "\n".join(value) if is_array and " " in "".join(value) else " ".join(value)):
            self._stored[name] = (line, joined)
            variables.used.discard(name)
        variables.values[name] = (UNKNOWN,) if assignment["index"] else value

    def _read(self, words: list[str], here_string: str | None, separators: str | None) -> None:
        names = [word for word in words if not word.startswith("-")]
        text = UNKNOWN if here_string is None else self._variables.text(here_string)
        if UNKNOWN in text or not names:
            self._forget(names)
            return
        fields = [field for field in self._variables.split(text, separators) if field]
        if any(word.startswith("-") and "a" in word for word in words):
            self._variables.values[names[0]] = tuple(fields)
            return
        *others, last = names
        for name in others:
            self._variables.values[name] = (fields.pop(0) if fields else "",)
        self._variables.values[last] = (" ".join(fields),)

    def _update(self, expressions: str) -> None:
        """Arithmetic that assigns: `m = 8`, `m *= 2` or `i++`."""
        for expression in expressions.split(","):
            if step := _STEP.fullmatch(expression):
                expression = f"{step[2] or step[3]} {step[1] or step[4]}= 1"
            if update := _UPDATE.fullmatch(expression):
                name, operator, operand = update.groups()
                number = self._variables.number(f"{name} {operator} ({operand})" if operator else operand)
                self._variables.values[name] = (UNKNOWN if number is None else str(number),)


def _ends_branch(node: Command | Block) -> bool:
    return isinstance(node, Command) and node.words[0] in ("elif", "else", ";;")


def _is_read(node: Command | Block | None) -> TypeGuard[Command]:
    return isinstance(node, Command) and "read" in node.words[:2]
