"""In Markdown, text that is not ours stands only in code spans and code blocks.

Escaping is not enough, since GitHub and GitLab look for mentions, issue numbers and addresses after
Markdown is rendered.
"""

import re


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def code(text: str) -> str:
    ticks = "`" * (_longest_backticks(text) + 1)
    return f"{ticks} {text} {ticks}" if len(ticks) > 1 else f"`{text}`"


def fenced(text: str) -> str:
    fence = "`" * max(_longest_backticks(text) + 1, 3)
    return f"{fence}text\n{text}\n{fence}"


def cell(text: str) -> str:
    """A code span inside a table, where even there a bar would end the cell."""
    return code(text).replace("|", "\\|")
