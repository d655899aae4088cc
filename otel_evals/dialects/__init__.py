"""One module a convention: what a span means."""
