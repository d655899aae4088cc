"""Puts text that is not ours into Markdown's code spans and code blocks.

Escaping is not enough, since GitHub and GitLab look for mentions, issue numbers and addresses after
Markdown is rendered.
"""

import re


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def code(text: str) -> str:
    """Returns the text as a code span that no backtick in it can end."""
    ticks = "`" * (_longest_backticks(text) + 1)
    return f"{ticks} {text} {ticks}" if len(ticks) > 1 else f"`{text}`"


def fenced(text: str) -> str:
    """Returns the text as a code block that no line in it can end."""
    fence = "`" * max(_longest_backticks(text) + 1, 3)
    return f"{fence}text\n{text}\n{fence}"


def cell(text: str) -> str:
    """Returns a code span for a table, where a bar would end the cell even inside one."""
    return code(text).replace("|", "\\|")
