"""Runs the command line for `python -m otel_evals`."""

from otel_evals.cli import main

if __name__ == "__main__":
    main()
