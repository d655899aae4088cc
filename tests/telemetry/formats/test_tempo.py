from otel_evals.telemetry.formats import registry


def reply(digit, **more):
    spans = [{"traceId": digit * 32, "spanId": "AAAAAAAAAKs=", "kind": "SPAN_KIND_SERVER"}]
    return {"trace": {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}, "metrics": {}} | more


def test_only_the_partial_trace_has_a_defect():
    batch = registry.read([reply("a", status="COMPLETE"), reply("b", status="PARTIAL", message="over 5 MB")])
    assert [span.span_id for span in batch.spans] == ["00000000000000ab"] * 2
    assert [(d.trace_id, d.message) for d in batch.defects] == [
        ("b" * 32, "Tempo's export is partial: over 5 MB")
    ]


def test_old_versions_name_the_scope_otherwise():
    group = {"instrumentationLibrary": {"name": "shop"}, "spans": [{"traceId": "a" * 32, "spanId": "b" * 16}]}
    (span,) = registry.read({"batches": [{"instrumentationLibrarySpans": [group]}]}).spans
    assert span.scope == "shop"
