"""Helps each rule to build its counterexamples: damaged copies of a good run that it should fail."""
