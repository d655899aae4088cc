"""One module a rule family. A rule is a typed struct that sees only a Run."""
