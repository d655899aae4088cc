"""Builds the variables that make an agent send all of its telemetry to us, soon and with content."""

from collections.abc import Mapping
from typing import Literal

from otel_evals.dialects.registry import BUILT_IN

Protocol = Literal["http", "grpc"]

ATTEMPT_VARIABLE = "OTEL_EVALS_ATTEMPT"

_UNLIMITED = "100000"

# Settings meant for another backend or another trace, and those that cut values short.
_DROPPED = (
    "OTEL_EXPORTER_OTLP_",
    "OTEL_PYTHON_EXPORTER_OTLP_",
    "OTEL_CONFIG_FILE",
    "OTEL_EXPERIMENTAL_CONFIG_FILE",
    "OTEL_TRACES_SAMPLER_ARG",
    "OTEL_BSP_",
    "OTEL_BLRP_",
    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT",
    "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT",
    "OTEL_LOGRECORD_ATTRIBUTE_VALUE_LENGTH_LIMIT",
    "OTEL_EVALS_INPUT",
    "TRACEPARENT",
    "TRACESTATE",
    *(start for dialect in BUILT_IN for start in dialect.hindrances),
)

_SETTINGS = {
    "OTEL_SDK_DISABLED": "false",
    "OTEL_TRACES_EXPORTER": "otlp",
    "OTEL_LOGS_EXPORTER": "otlp",
    "OTEL_METRICS_EXPORTER": "none",
    "OTEL_TRACES_SAMPLER": "always_on",
    # OpenCode and bare Node SDKs exit without flushing, and Python does not flush when it is killed.
    "OTEL_BSP_SCHEDULE_DELAY": "50",
    "OTEL_BLRP_SCHEDULE_DELAY": "50",
    # A full queue drops spans and leaves no mark.
    "OTEL_BSP_MAX_QUEUE_SIZE": _UNLIMITED,
    "OTEL_BLRP_MAX_QUEUE_SIZE": _UNLIMITED,
    # Model spans repeat the whole history, so 512 of them can be over the size limit.
    "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "128",
    "OTEL_BLRP_MAX_EXPORT_BATCH_SIZE": "128",
    "OTEL_ATTRIBUTE_COUNT_LIMIT": _UNLIMITED,
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": _UNLIMITED,
    "OTEL_SPAN_EVENT_COUNT_LIMIT": _UNLIMITED,
    "OTEL_SPAN_LINK_COUNT_LIMIT": _UNLIMITED,
    "OTEL_EVENT_ATTRIBUTE_COUNT_LIMIT": _UNLIMITED,
    "OTEL_LOGRECORD_ATTRIBUTE_COUNT_LIMIT": _UNLIMITED,
}


def exporting_to(endpoint: str, protocol: Protocol, inherited: Mapping[str, str]) -> dict[str, str]:
    environment = {name: value for name, value in inherited.items() if not name.startswith(_DROPPED)}
    for dialect in BUILT_IN:
        for name, value in dialect.switches.items():
            environment[name] = (
                value(inherited.get(name, ""))
                if callable(value)
                else value.format(endpoint=endpoint, protocol=protocol)
            )
    return environment | _SETTINGS | _exporter(endpoint, protocol) | _no_proxy(inherited)


def _exporter(endpoint: str, protocol: Protocol) -> dict[str, str]:
    """Returns the variables that point an exporter at us.

    Each signal's own variables are set too: they win over the general ones in an agent's .env file.
    """
    name = "grpc" if protocol == "grpc" else "http/protobuf"
    settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL": name}
    for signal in ("traces", "logs"):
        prefix = f"OTEL_EXPORTER_OTLP_{signal.upper()}"
        settings[f"{prefix}_ENDPOINT"] = endpoint if protocol == "grpc" else f"{endpoint}/v1/{signal}"
        settings[f"{prefix}_PROTOCOL"] = name
    return settings


def _no_proxy(inherited: Mapping[str, str]) -> dict[str, str]:
    """Clients read one spelling or the other. gRPC has a third, which hides both when it is set."""
    settings = {}
    either = inherited.get("no_proxy") or inherited.get("NO_PROXY")
    for name in ("no_proxy", "NO_PROXY", *({"no_grpc_proxy"} & inherited.keys())):
        hosts = inherited.get(name) or either
        settings[name] = hosts if hosts == "*" else ",".join(filter(None, [hosts, "127.0.0.1,localhost"]))
    return settings
