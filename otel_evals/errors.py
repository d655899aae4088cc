"""Errors that the user can mend. The command line prints them without a traceback and exits 2."""


class OtelEvalsError(Exception):
    """Bad usage or bad input. The message names the cause and, where there is one, the place."""


class CaseError(OtelEvalsError):
    """A case file or a convention file that cannot be used."""


class TraceError(OtelEvalsError):
    """A trace file or request that cannot be read."""


class MissingExtraError(OtelEvalsError):
    """A feature whose optional dependencies are not installed."""

    @classmethod
    def of(cls, feature: str, extra: str) -> "MissingExtraError":
        return cls(
            f'{feature} needs the "{extra}" extra: pip install ".[{extra}]" in a clone of otel-evals, '
            f'or pip install "otel-evals[{extra}] @ git+URL" with the address of its repository'
        )
