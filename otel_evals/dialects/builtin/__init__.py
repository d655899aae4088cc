"""Declares the built-in dialects, one module a producer or convention."""
