"""Imports OpenTelemetry's logs packages, under whichever name the installed release gives them."""

from importlib import import_module
from typing import Any


def logs_module(name: str) -> Any:
    """Imports a module such as "sdk.logs.export". Before 1.46 "logs" had a leading underscore."""
    try:
        return import_module(f"opentelemetry.{name}")
    except ModuleNotFoundError:
        return import_module(f"opentelemetry.{name.replace('log', '_log', 1)}")
