"""Writes many distinct runs, by copying recordings of real agents under new ids.

    make_copies.py OUT.jsonl COPIES RECORDING...

Each copy's shell commands get a comment of their own, as real runs do not repeat them word for word.
"""

import hashlib
import re
import sys
from pathlib import Path

IDS = re.compile(r'"(traceId|spanId|parentSpanId)": ?"([0-9a-f]+)"')
NAMED_IDS = re.compile(r"\b(call_|toolu_|chatcmpl-|resp_|msg_|ses_)(?=\w*\d)")
UUIDS = re.compile(r"\b[0-9a-f]{8}(?=-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}\b)")
COMMANDS = re.compile(r'\\"(?:command|cmd)\\": ?\\"')


def copy(text: str, number: int) -> str:
    def fresh(old: str) -> str:
        return hashlib.sha256(f"{old}{number}".encode()).hexdigest()[: len(old)]

    text = IDS.sub(lambda match: f'"{match[1]}":"{fresh(match[2])}"', text)
    text = UUIDS.sub(lambda match: fresh(match[0]), NAMED_IDS.sub(rf"\g<1>{number}x", text))
    return COMMANDS.sub(lambda match: f"{match[0]}# {number}\\\\n", text)


def main(out: str, copies: str, *recordings: str) -> None:
    texts = [Path(path).read_text(encoding="utf-8").strip() + "\n" for path in recordings]
    with open(out, "w", encoding="utf-8") as file:
        for number in range(int(copies)):
            file.writelines(copy(text, number * len(texts) + place) for place, text in enumerate(texts))


if __name__ == "__main__":
    main(*sys.argv[1:])
