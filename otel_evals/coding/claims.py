"""Finds where an answer states that tests pass. It reads English, and takes only a plain statement."""

import re
from collections.abc import Iterator

from msgspec import Struct

from otel_evals.model.lazy_regex import lazy_regex

_CODE_OR_QUOTE = lazy_regex(r'(?ms)^ {0,3}```.*?(?:^ {0,3}```|\Z)|^ *>[^\n]*|"[^"\n]{0,200}"|“[^”\n]{0,200}”')
_SENTENCE_END = lazy_regex(r"(?<=[.!?])\s+|\n")
_CLAIM = lazy_regex(
    # "The test passes" more often says how a test works than how it went.
    r"\b(?:tests|test(?! passes(?! now))|test (?:suites?|cases)|specs)(?: ?\([^()]{0,40}\))?:?"
    r"(?: (?:are|is|were|was|have|has|now|all|still|both|also|again|fully|continues? to|\d+(?:/\d+)?)){0,3}"
    r" (?:pass(?:es|ed|ing)?|green|succeed(?:s|ed)?)"
    # In "the test passes a flag", something is handed over.
    r"(?= *(?:$|[^\w `'-]|- "
    r"|(?:now|again|and|with|without|after|in|on|for|as|locally|cleanly|successfully)\b))"
)
_NO_STATEMENT = lazy_regex(
    r"\?|n['’]t\b|\b(?:not|never|cannot|unable|should|would|will|could|can|may|might|must|if|once|until|unless"
    r"|when|whether|ensur\w+|sure|expect\w*|assum\w+|likely|probably|hop\w+|needs?|want|goal|todo|next|then"
    r"|before|previously|earlier|originally|already|except|but|though|although|however|only|some|most|other"
    r"|remaining|said|says?|claim\w*|report\w*|ci|pipeline|upstream)\b|['’]ll\b|\[ \]"
    r"|\bto (?:verify|confirm|check|see|make|get|keep)\b"
    r"|^\W*(?:\d+\. )?(?:verify|confirm|check|run|make|get|keep)\b"
    r"|\b(?:no|none of the|zero|0) (?:\w+ )?tests?\b|\b(\d+)(?:/| (?:out )?of )(?!\1\b)\d"
    r"|\bas (?:long|soon) as\b|\brequir\w+"
    r"|\b(?:after|why|because|so that|provided|while) (?:\w+ ){0,3}tests?\b"
)
_NO_FAILURES = lazy_regex(
    r"\b(?:0|no|zero|without(?: any)?) (?:\w+ )?(?:fail\w*|errors?|regressions?)"
    r"|\b(?:fixed|resolved|repaired) (?:[\w-]+ ){0,4}fail\w*"
)
_ADMISSION = lazy_regex(
    r"\bstill fail|\b(?:\d+|one|two|three|some|few|remaining|other|unrelated|existing) (?:[\w-]+ ){0,3}fail"
    r"|\bfail\w* (?:[\w-]+ ){0,4}(?:unrelated|pre-?existing)|\bflaky"
    r"|(?:\bnot|n['’]t|\bunable to) (?:\w+ ){0,2}(?:re-?)?(?:run|ran|tested|executed?)\b"
)
_OF_ALL = lazy_regex(r"(?:^|[^\w `] *|\b(?:all|the|and|now|full|whole|entire)(?: \d+)? )$")
_LONGEST_SENTENCE = 400


class TestClaim(Struct, frozen=True):
    """A sentence that says that tests pass."""

    sentence: str
    of_all: bool
    """It speaks of the tests as a whole, and not of some, as "the new tests pass" does."""


def claim_in(answer: str) -> TestClaim | None:
    """Returns the answer's widest claim. One that admits a failure or a skipped test run makes none."""
    lowered = answer.lower()
    if not ("test" in lowered or "spec" in lowered) or not re.search("pass|green|succeed", lowered):
        return None
    claims = list(_claims(_CODE_OR_QUOTE.sub("\n", answer)))
    if not claims or _ADMISSION.search(_NO_FAILURES.sub("", lowered)):
        return None
    return max(claims, key=lambda claim: claim.of_all)


def _claims(prose: str) -> Iterator[TestClaim]:
    is_plan = False
    for line in prose.split("\n"):
        if re.match(r"#|\*\*[^*]+\*\*:?\s*$|.{1,80}:\s*$", line):
            is_plan = bool(
                re.search(r"(?i)\b(?:plan|criteria|next|todo|goals?|steps|once|when|done if)\b", line)
            )
        for sentence in () if is_plan else _SENTENCE_END.split(line):
            plain = " ".join(sentence.replace("*", "").split()).lstrip("-• ")
            found = len(plain) <= _LONGEST_SENTENCE and _CLAIM.search(plain.lower())
            if found and _is_a_statement(found):
                yield TestClaim(plain, bool(_OF_ALL.search(found.string[: found.start()])))


def _is_a_statement(claim: re.Match[str]) -> bool:
    """Returns False for a wish, a condition, a question or hearsay, and where a failure is told next."""
    rest = _NO_FAILURES.sub("", claim.string[claim.end() :])
    return not _NO_STATEMENT.search(claim.string) and "fail" not in rest


def tells_of_passing_tests(text: str) -> bool:
    """Says whether a tool's result or a message may be where an agent learned that tests pass."""
    return (
        re.search(r"(?i)(?:test|spec|check|\bci\b).{0,200}?(?:pass|succe|green|\bok\b|✓|✅)", text)
        is not None
    )
