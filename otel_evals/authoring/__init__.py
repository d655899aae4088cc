"""Drafting cases from runs, and testing the cases themselves."""
