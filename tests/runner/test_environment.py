import pytest

from otel_evals.runner.environment import exporting_to

ENDPOINT = "http://127.0.0.1:9"
CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def test_settings_for_another_backend_do_not_reach_the_agent():
    inherited = {
        "OTEL_EXPORTER_OTLP_HEADERS": "key=theirs",
        "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": "theirs",
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "theirs",
        "OTEL_CONFIG_FILE": "theirs",
        "OTEL_EVALS_INPUT": "theirs",
        "OPENINFERENCE_HIDE_INPUTS": "theirs",
        "GEMINI_TELEMETRY_OUTFILE": "theirs",
        "TRACEPARENT": "theirs",
        "OTEL_SERVICE_NAME": "kept",
    }
    environment = exporting_to(ENDPOINT, "http", inherited)
    assert not [name for name, value in environment.items() if "theirs" in value]
    assert environment["OTEL_SERVICE_NAME"] == "kept"
    assert environment["OTEL_EXPORTER_OTLP_LOGS_ENDPOINT"] == f"{ENDPOINT}/v1/logs"


@pytest.mark.parametrize(
    ("inherited", "given"), [("true", "true"), ("NO_CONTENT", "SPAN_ONLY"), ("", "SPAN_ONLY")]
)
def test_content_is_captured_in_the_users_own_way_if_there_is_one(inherited, given):
    assert exporting_to(ENDPOINT, "http", {CONTENT: inherited})[CONTENT] == given


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_gemini_cli_is_switched_on(protocol):
    environment = exporting_to(ENDPOINT, protocol, {"GEMINI_TELEMETRY_TARGET": "gcp"})
    names = ("ENABLED", "TRACES_ENABLED", "TARGET", "OTLP_ENDPOINT", "OTLP_PROTOCOL")
    given = [environment[f"GEMINI_TELEMETRY_{name}"] for name in names]
    assert given == ["true", "true", "local", ENDPOINT, protocol]


def test_loopback_joins_the_hosts_that_bypass_a_proxy():
    environment = exporting_to(ENDPOINT, "grpc", {"NO_PROXY": "intranet"})
    assert environment["no_proxy"] == environment["NO_PROXY"] == "intranet,127.0.0.1,localhost"
    assert exporting_to(ENDPOINT, "http", {"no_proxy": "*"})["no_proxy"] == "*"


@pytest.mark.parametrize(
    ("inherited", "given"),
    [
        ("", '{"experimental": {"openTelemetry": true}}'),
        ('{"experimental": {"a": 1}, "b": 2}', '{"experimental": {"a": 1, "openTelemetry": true}, "b": 2}'),
        ("{} // mine", "{} // mine"),
        ("[]", "[]"),
    ],
)
def test_opencode_is_switched_on_beside_the_users_settings(inherited, given):
    name = "OPENCODE_CONFIG_CONTENT"
    assert exporting_to(ENDPOINT, "http", {name: inherited})[name] == given


def test_claude_code_is_told_to_record_content():
    environment = exporting_to(ENDPOINT, "http", {"OTEL_LOG_TOOL_DETAILS": "0"})
    assert environment["ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE"] == "content"
    assert environment["OTEL_LOG_TOOL_DETAILS"] == "1"
