"""Tests cases by mutating the runs that pass them."""
