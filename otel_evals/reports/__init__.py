"""One module a report. Reports read results; they decide nothing."""
