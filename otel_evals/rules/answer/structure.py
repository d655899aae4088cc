"""Checks an answer that a program will parse as JSON."""

import json
import re
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Self

from msgspec.structs import replace

from otel_evals.model.text import quoted
from otel_evals.rules.answer.base import AnswerRule
from otel_evals.rules.answer.fences import fences
from otel_evals.rules.base import PASSED, CaseContext, Finding, failed

if TYPE_CHECKING:
    from otel_evals.rules.answer.json_schemas import SchemaValidator


class _NotJsonError(Exception):
    pass


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _parse(text: str) -> Any:
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except ValueError as error:
        raise _NotJsonError(error) from None


def _documents(answer: str) -> list[Any]:
    """Parses the whole answer, else every fence marked as JSON, else the other fences that hold JSON."""
    answer = answer.removeprefix("\ufeff")
    try:
        return [_parse(answer)]
    except _NotJsonError as error:
        problem = error
    blocks = list(fences(answer))
    if marked := [block for block in blocks if block.language == "json"]:
        return [_parse(block.body.strip()) for block in marked]
    documents = []
    for block in blocks:
        try:
            document = _parse(block.body.strip())
        except _NotJsonError as error:
            problem = error
            continue
        # `42` in a fence marked as Python is Python.
        if not block.language or isinstance(document, dict | list):
            documents.append(document)
    if not documents:
        raise problem
    return documents


class _JsonRule(AnswerRule, frozen=True, kw_only=True):
    def check_answer(self, answer: str) -> Finding:
        try:
            return self._check_documents(_documents(answer))
        except _NotJsonError as error:
            return failed(f"the answer is not JSON: {error}")
        except RecursionError:
            return Finding("inconclusive", "the answer's JSON, or its schema, nests too deeply to be checked")

    def _check_documents(self, documents: list[Any]) -> Finding:
        return PASSED


class OutputIsJson(_JsonRule, frozen=True, kw_only=True):
    """The answer is JSON, bare or in a code fence."""

    output_is_json: bool


class JsonSchema(_JsonRule, frozen=True, kw_only=True):
    """The answer is JSON that fits a schema, given inline or as the path of a JSON file."""

    json_schema: dict[str, Any] | str
    _schemas: dict[str, Any] | None = None
    """The schema, then each file that it refers to, by address."""

    def in_case(self, context: CaseContext) -> Self:
        from otel_evals.rules.answer.json_schemas import gather

        return replace(self, _schemas=gather(self.json_schema, context.folder))

    @cached_property
    def _validator(self) -> "SchemaValidator":
        from otel_evals.rules.answer.json_schemas import SchemaValidator

        assert self._schemas is not None, "in_case reads the schema"
        return SchemaValidator(self._schemas)

    def _check_documents(self, documents: list[Any]) -> Finding:
        from jsonschema.exceptions import best_match

        try:
            misfits = self._validator.errors_in(documents)
        except re.error as error:  # Draft 4 lets a bad key of patternProperties load.
            return Finding("inconclusive", f"the schema has an invalid regular expression: {error}")
        if not misfits:
            return PASSED
        misfit = best_match(misfits)
        more = f" (and {len(misfits) - 1:,} more)" if len(misfits) > 1 else ""
        keyword = misfit.validator or "false"
        place = quoted(misfit.json_path)
        return failed(f"the answer breaks `{keyword}` at {place}: {quoted(misfit.message, 200)}{more}")
