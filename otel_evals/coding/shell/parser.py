"""Reads a shell script into the simple commands that it runs. Nothing is ever run."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import attrgetter

from tree_sitter import Node

from otel_evals.coding.edits.paths import resolved, tidy
from otel_evals.coding.shell import wrappers
from otel_evals.coding.shell.commands import (
    LOOKERS,
    UNKNOWN,
    Script,
    ScriptText,
    ShellCommand,
    as_written,
    has_option,
    operands,
    program_of,
)
from otel_evals.coding.shell.exit_status import ExitStatus, SavedCodes, status_of
from otel_evals.coding.shell.plain import PlainCommand, split_plain
from otel_evals.coding.shell.syntax import (
    REDIRECTS,
    ChainLink,
    Heredoc,
    TooLargeError,
    lines_of,
    links_of,
    parse,
)
from otel_evals.coding.shell.words import Expander, text_of

# Past these limits a script counts as unreadable.
MOST_BYTES = 1_000_000
MOST_STATEMENTS = 5_000
DEEPEST_NESTING = 30

_is_opaque = attrgetter("opaque")
_MOST_WRAPPERS = 12
_MOST_ROUNDS = 20
# The programs that `inside` and `builtin` know.
_SPECIAL = wrappers.TAKING_SCRIPTS | {"find", "cd", "pushd", "popd", "set", "wait", "echo", "printf"}
_BLOCKS = ("program", "compound_statement", "do_group")
_LOOPS = ("for_statement", "while_statement", "c_style_for_statement")
_BRANCHES = ("if_statement", "elif_clause", "else_clause", "case_statement", "case_item")


@lru_cache(maxsize=512)
def read_script(texts: tuple[ScriptText, ...], start: str = "") -> Script:
    """Returns what the scripts run, one after another. Each starts in `start` unless it names a folder."""
    reader, status = _ScriptReader(), ExitStatus()
    try:
        for text in texts:
            status = reader.start(text, start)
    except TooLargeError:
        reader.parsed, status = False, ExitStatus()
    del reader.words  # It points back at the reader, and only the garbage collector would free the two.
    commands = reader.commands
    complete = reader.parsed and not any(map(_is_opaque, commands))
    return Script(commands, reader.parsed, frozenset(status.proved), status.blamed, reader.folder, complete)


class _ScriptReader:
    """Walks a script in the order it runs, taking every branch. Only nesting recurses, and it is limited."""

    def __init__(self) -> None:
        self.commands: list[ShellCommand] = []
        self.parsed = True
        self.folder = self.previous_folder = ""
        self.pushed_folders: list[str] = []
        self.words = Expander(self.substitute)
        self.functions: dict[str, Node] = {}
        self.documents: dict[str, Heredoc] = {}
        self.pipefail = self.errexit = False
        self.codes = SavedCodes()
        self.bytes = self.links = self.depth = 0

    def start(self, script: ScriptText, folder: str) -> ExitStatus:
        """Reads a script in a shell of its own."""
        self.folder = self.previous_folder = tidy(script.folder) if script.folder else folder
        self.pipefail = self.errexit = False
        status = self.script(script.text)
        if script.stdin is not None:
            self.commands[-1].stdin = script.stdin
        return status

    def script(self, text: str) -> ExitStatus:
        self.spend(len(text))
        text, prefix = text.replace("\r\n", "\n"), f"__document_{self.bytes}_"
        if plain := split_plain(text, prefix):
            self.documents |= plain[1]
            return self.statements(plain[0])
        root, documents = parse(text, prefix)
        self.documents |= documents
        self.parsed &= not root.has_error
        return self.block(root.children)

    def spend(self, size: int) -> None:
        self.bytes += size
        if self.bytes > 3 * MOST_BYTES or size > MOST_BYTES:
            raise TooLargeError

    def block(self, nodes: Sequence[Node]) -> ExitStatus:
        return self.statements(_chains_in(nodes))

    def statements(self, chains: Iterable[Sequence[ChainLink | PlainCommand] | None]) -> ExitStatus:
        """Reads chains of commands in turn. None stands for an `&` after the one before."""
        self.depth += 1
        if self.depth > DEEPEST_NESTING:
            raise TooLargeError
        checked, status, first = ExitStatus(), ExitStatus(), len(self.commands)
        for links in chains:
            if links is None:
                status = ExitStatus()
                for command in self.commands[first:]:
                    command.background = True
            else:
                if self.errexit:
                    checked = checked.then(ExitStatus(status.proved[-1:], status.blamed[-1:]))
                first = len(self.commands)
                status = self.chain(links)
        self.depth -= 1
        return checked.then(status) if checked.proved or checked.blamed else status

    def chain(self, links: Sequence[ChainLink | PlainCommand]) -> ExitStatus:
        pipelines: list[list[ChainLink | PlainCommand]] = []
        for link in links:
            if pipelines and link.operator in ("|", "|&"):
                pipelines[-1].append(link)
            else:
                pipelines.append([link])
        status = ExitStatus()
        for pipeline in pipelines:
            first = len(self.commands)
            piped = self.pipeline(pipeline)
            if pipeline[0].operator != "||":
                for command in self.commands[first:]:
                    command.requires = command.requires or status.proved
                self.codes.last = status = status.then(piped)
                continue
            for command in self.commands[first:]:
                command.fallback_for = status.proved
            self.codes.last = status = status.otherwise(piped)
        return status

    def pipeline(self, links: list[ChainLink | PlainCommand]) -> ExitStatus:
        if len(links) == 1:
            self.codes.stages = stages = [self.link(links[0], None)]
            return stages[0]
        status, feeder, stages = ExitStatus(), None, []
        for link in links:
            first = len(self.commands)
            stages.append(own := self.link(link, feeder))
            feeder = self.commands[-1] if len(self.commands) > first else None
            program = feeder.program if feeder else ""
            status = status.then(own) if self.pipefail else status.piped_to(own, program)
        self.codes.stages = stages
        return status

    def link(self, link: ChainLink | PlainCommand, feeder: ShellCommand | None) -> ExitStatus:
        self.links += 1
        if self.links > MOST_STATEMENTS:
            raise TooLargeError
        if isinstance(link, PlainCommand):
            command = ShellCommand((), folder=self.folder, stdin=_printed(feeder) if feeder else None)
            for operator, target in link.redirects:
                self.apply_redirect(command, operator, target)
            return self.run(command, link.words, feeder)
        node, status = link.node, ExitStatus()
        if node is not None and node.type == "command":
            lines = lines_of(node)
            for line in lines:
                status = self.simple([*line, *(link.redirects if line is lines[-1] else ())], feeder)
                feeder = None
            return status
        if link.redirects:
            self.simple(link.redirects, None)
        if node is None:
            return status
        first = len(self.commands)
        status = self.compound(node)
        if node.type in _LOOPS:
            for command in self.commands[first:]:
                command.repeated = True
        return status

    def compound(self, node: Node) -> ExitStatus:
        kind = node.type
        if kind in _BLOCKS:
            return self.block(node.children)
        if kind == "subshell":
            return self.apart(node.children)
        if kind == "for_statement":
            return self.loop(node)
        if kind in (*_BRANCHES, *_LOOPS, "negated_command", "ERROR"):
            self.block(node.children)
        elif kind in ("variable_assignments", "declaration_command"):
            self.block([child for child in node.children if child.type == "variable_assignment"])
        elif kind == "variable_assignment":
            name, value = text_of(node.children[0]), node.child_by_field_name("value")
            self.words.variables[name] = self.codes.assigned(name, self.words.value(value) if value else "")
        elif kind == "function_definition":
            if (label := node.child_by_field_name("name")) and (body := node.child_by_field_name("body")):
                self.functions[text_of(label)] = body
        else:
            self.words.value(node)
        return ExitStatus()

    def apart(self, nodes: Sequence[Node] | str) -> ExitStatus:
        """Reads a subshell, whose folder, variables and options end with it."""
        kept = self.folder, self.pipefail, self.errexit, dict(self.words.variables)
        status = self.script(nodes) if isinstance(nodes, str) else self.block(nodes)
        self.folder, self.pipefail, self.errexit, self.words.variables = kept
        return status

    def loop(self, node: Node) -> ExitStatus:
        name, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if name is None or body is None:
            return ExitStatus()
        values = [each for word in node.children_by_field_name("value") for each in self.words.fields(word)]
        if len(values) > _MOST_ROUNDS or not values:
            values[_MOST_ROUNDS:] = [f"{UNKNOWN}${text_of(name)}"]
        status, chains = ExitStatus(), _chains_in(body.children)
        for value in values:
            self.words.variables[text_of(name)] = value
            status = self.statements(chains)
        return status

    def substitute(self, node: Node) -> str | None:
        first = len(self.commands)
        self.apart(node.children)
        if len(self.commands) != first + 1:
            return None
        command = self.commands[-1]
        if command.program == "mktemp":
            return f"/tmp/tmp.{first}"
        if command.program == "which" and len(command.words) == 2:
            return command.words[1]
        return (self.folder or ".") if command.program == "pwd" else _printed(command)

    def simple(self, parts: list[Node], feeder: ShellCommand | None) -> ExitStatus:
        command = ShellCommand((), folder=self.folder, stdin=_printed(feeder) if feeder else None)
        words: list[str] = []
        status = ExitStatus()
        for part in parts:
            kind = part.type
            if kind == "heredoc_redirect":
                # One that could not be lifted out: it has no end, or a delimiter of a rare kind.
                self.parsed = False
            elif kind in REDIRECTS:
                words += self.redirect(part, command)
            elif kind == "subshell":
                status = self.apart(part.children)
            elif kind == "variable_assignment":
                self.words.run_substitutions(part)
            else:
                words += self.words.fields(part.children[0] if kind == "command_name" else part)
        if status.proved:
            return status
        self.spend(sum(map(len, words)))
        return self.run(command, words, feeder)

    def redirect(self, node: Node, command: ShellCommand) -> list[str]:
        """Applies a redirection to the command, and returns arguments that the grammar took into it."""
        values = [self.words.value(part) for part in node.named_children if part.type != "file_descriptor"]
        operator = next((child.type for child in node.children if not child.is_named), "")
        if values:
            self.apply_redirect(command, operator, values[0])
        return values[1:]

    def apply_redirect(self, command: ShellCommand, operator: str, target: str) -> None:
        duplicates = operator == ">&" and (target.isdigit() or target == "-")
        if operator == "<<<":
            command.stdin = target
        elif target in self.documents:
            command.stdin = self.expand(self.documents[target])
        elif ">" in operator and not duplicates and not target.startswith(f"{UNKNOWN}>("):
            if ">>" in operator:
                command.appends = [*command.appends, resolved(command.folder, target)]
            else:
                command.overwrites = [*command.overwrites, resolved(command.folder, target)]

    def expand(self, document: Heredoc) -> str:
        self.spend(len(document.text))
        if not document.expands:
            return document.text
        for match in re.finditer(r"(?<!\\)(?:\$\(([^()\n]+)\)|`([^`\n]+)`)", document.text):
            self.apart(match[1] or match[2])
        return self.words.in_document(document.text)

    def run(
        self, command: ShellCommand, words: Sequence[str], feeder: ShellCommand | None = None
    ) -> ExitStatus:
        """Adds a simple command without its wrappers, and whatever it hands to another shell."""
        piped_paths = wrappers.found_paths(feeder.words) if feeder and feeder.program == "find" else UNKNOWN
        program = program_of(words)
        while words and program not in LOOKERS and (inner := wrappers.unwrapped(words, piped_paths)):
            if len(command.wrapped) >= _MOST_WRAPPERS:
                raise TooLargeError
            if folder := wrappers.folder_option(words, inner):
                command.folder = resolved(command.folder, folder)
            command.repeated |= program == "xargs"
            command.wrapped, words, program = [*command.wrapped, words], inner, program_of(inner)
        command.words, command.program = words, program
        self.commands.append(command)
        command.opaque = UNKNOWN in program or (program == "git" and UNKNOWN in "".join(words[1:2]))
        if program in _SPECIAL or program in self.functions:
            if (inside := self.inside(command)) is not None:
                return inside
            self.builtin(command)
        return status_of(command)

    def inside(self, command: ShellCommand) -> ExitStatus | None:
        """Reads what a command hands to a shell, a function or `find -exec`."""
        program, arguments = command.program, command.words[1:]
        if program in self.functions:
            for number, argument in enumerate(arguments, 1):
                self.words.variables[str(number)] = argument
            return self.block([self.functions[program]])
        if program == "find":
            for words in wrappers.found_commands(command.words):
                self.spend(sum(map(len, words)))
                self.run(ShellCommand((), folder=command.folder, repeated=True), words)
        text = wrappers.inline_script(command.words)
        if text is None and program in wrappers.SHELLS and not operands(arguments, ("-o",)):
            text = command.stdin
            command.opaque = text is None and "--version" not in arguments
        if text is None:
            return None
        kept = self.folder, self.pipefail, self.errexit
        self.folder = command.folder
        if program != "eval":  # A new shell does not inherit the options.
            self.pipefail = self.errexit = False
        self.set_options(arguments)
        status = self.apart(as_written(text))
        self.folder, self.pipefail, self.errexit = kept
        return status

    def builtin(self, command: ShellCommand) -> None:
        program, arguments = command.program, command.words[1:]
        if program == "pushd":
            self.pushed_folders.append(self.folder)
        if program == "popd" and self.pushed_folders:
            self.folder = self.pushed_folders.pop()
        elif program == "cd" and "-" in arguments:
            self.folder, self.previous_folder = self.previous_folder, self.folder
        elif program in ("cd", "pushd"):
            target = next(iter(operands(arguments)), "~")
            self.previous_folder, self.folder = self.folder, resolved(self.folder, target)
        elif program == "set":
            self.set_options(arguments)
        elif program == "wait":
            for earlier in self.commands:
                earlier.background = False
        elif program in ("echo", "printf"):
            self.codes.printed_by(command)

    def set_options(self, arguments: Sequence[str]) -> None:
        if "pipefail" in arguments:
            self.pipefail = "+o" not in arguments
        if has_option(arguments, "e") or "+e" in arguments:
            self.errexit = "+e" not in arguments


def _chains_in(nodes: Sequence[Node]) -> list[list[ChainLink] | None]:
    wanted = (node for node in nodes if node.type == "&" or (node.is_named and node.type != "comment"))
    return [None if node.type == "&" else links_of(node) for node in wanted]


def _printed(command: ShellCommand) -> str | None:
    if command.program == "cat" and len(command.words) == 1:
        return command.stdin
    return " ".join(operands(command.words[1:])) if command.program in ("echo", "printf") else None
