"""Marks of hidden values are found in texts of any length."""

from otel_evals.model.masks import has_masks


def test_a_mark_in_a_long_text_is_found_far_from_the_word_that_hints_at_it():
    assert has_masks("Names are redacted below. " + "Some text. " * 60 + "Call <PERSON> today.")
