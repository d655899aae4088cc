"""Drafts cases from good and bad runs."""
