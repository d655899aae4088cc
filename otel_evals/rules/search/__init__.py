"""Searches for the steps that satisfy a rule on order or overlap."""
