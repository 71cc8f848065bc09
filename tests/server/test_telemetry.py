"""Spans, decoded with OpenTelemetry's own definitions."""

import base64

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from conftest import Server


def test_spans_decode_and_hold_only_allowed_content(server: Server) -> None:
    instance = server.run("Private")
    allowed = "Ticket.seats,Ticket.priority,Reading.urgent"
    payload = server.whip("otel-export", instance, "--dry-run", "--telemetry-allowlist", allowed)
    # OTLP's one departure from protobuf's JSON is that ids are hex.
    for given in payload["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for name in ("traceId", "spanId"):
            given[name] = base64.b64encode(bytes.fromhex(given[name])).decode()
    request = ParseDict(payload, ExportTraceServiceRequest())
    (span,) = request.resource_spans[0].scope_spans[0].spans
    assert (span.name, len(span.trace_id), len(span.span_id)) == ("triage.schema.coerce", 16, 8)
    assert (span.kind, span.status.code) == (span.SPAN_KIND_INTERNAL, span.status.STATUS_CODE_OK)
    assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano
    values = {attribute.key: attribute.value for attribute in span.attributes}
    assert values["whipplescript.field.Ticket.seats"].int_value == 1
    assert values["whipplescript.field.Ticket.priority"].string_value == "low"
    assert values["whipplescript.field.Reading.urgent"].HasField("bool_value")
    assert b"Private" not in request.SerializeToString()
