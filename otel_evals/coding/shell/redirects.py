"""What a command's redirections write and feed to it."""

import re
from collections.abc import Callable

from tree_sitter import Node

from otel_evals.coding.edits.paths import resolved
from otel_evals.coding.shell.commands import UNKNOWN, Command
from otel_evals.coding.shell.heredocs import Document
from otel_evals.coding.shell.words import Words


class Redirects:
    """`run` reads a command substitution found in a here-document, and `spend` is told each one's size."""

    def __init__(self, words: Words, run: Callable[[str], object], spend: Callable[[int], None]) -> None:
        self.documents: dict[str, Document] = {}
        self._words, self._run, self._spend = words, run, spend

    def note(self, node: Node, command: Command) -> list[str]:
        """Note a redirection, and return the arguments that the grammar took for part of it."""
        values = [self._words.value(part) for part in node.named_children if part.type != "file_descriptor"]
        operator = next((child.type for child in node.children if not child.is_named), "")
        if not values:
            return []
        target = values[0]
        duplicates = operator == ">&" and (target.isdigit() or target == "-")
        if operator == "<<<":
            command.stdin = target
        elif target in self.documents:
            command.stdin = self._expanded(self.documents[target])
        elif ">" in operator and not duplicates and not target.startswith(f"{UNKNOWN}>("):
            if ">>" in operator:
                command.appends = [*command.appends, resolved(command.folder, target)]
            else:
                command.overwrites = [*command.overwrites, resolved(command.folder, target)]
        return values[1:]

    def _expanded(self, document: Document) -> str:
        self._spend(len(document.text))
        if not document.expands:
            return document.text
        for match in re.finditer(r"(?<!\\)(?:\$\(([^()\n]+)\)|`([^`\n]+)`)", document.text):
            self._run(match[1] or match[2])
        return self._words.in_document(document.text)
