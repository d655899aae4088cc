"""Sends a file of protobuf batches to `otel-evals serve`, and waits for every verdict."""

import http.client
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from measuring import ENVIRONMENT, OTEL_EVALS

SETTLE_SECONDS = 0.5
_PATIENCE_SECONDS = 600
_ADDRESS = re.compile(r"OTLP/HTTP\s+http://127\.0\.0\.1:(\d+)")
_VERDICT = re.compile(r"\S+ (?:pass|fail|inconclusive)  \S+  run ")


@dataclass(frozen=True)
class Served:
    acknowledged: float
    """Seconds from the first request to the last reply."""
    judged: float
    """Seconds from the first request to the last live verdict, less the wait for quiet."""


def serve(cases: Path, batches: Path, runs: int, report: Path) -> Served:
    """The JSON report that `serve` prints on stopping goes to `report`."""
    with tempfile.TemporaryDirectory(dir=report.parent) as store, report.open("wb") as printed:
        options = ["--host", "127.0.0.1", "--http-port", 0, "--grpc-port", 0, "--settle", SETTLE_SECONDS]
        command = [
            *OTEL_EVALS,
            "serve",
            cases,
            "--store",
            store,
            *options,
            "--format",
            "json",
            "--no-history",
        ]
        with subprocess.Popen(
            list(map(str, command)), stdout=printed, stderr=subprocess.PIPE, encoding="utf-8", env=ENVIRONMENT
        ) as server:
            assert server.stderr
            try:
                return _drive(server.stderr, batches, runs)
            finally:
                server.send_signal(signal.SIGTERM)
                server.stderr.read()


def _drive(lines: Iterator[str], batches: Path, runs: int) -> Served:
    address = next(filter(None, map(_ADDRESS.match, lines)), None)
    if address is None:
        sys.exit("serve did not start")
    verdict_times: list[float] = []
    arrivals = (time.perf_counter() for line in lines if _VERDICT.match(line))
    listener = threading.Thread(target=verdict_times.extend, args=[islice(arrivals, runs)], daemon=True)
    listener.start()
    start = time.perf_counter()
    _send(int(address[1]), batches)
    acknowledged = time.perf_counter() - start
    listener.join(_PATIENCE_SECONDS)
    if len(verdict_times) != runs:
        sys.exit(f"serve gave {len(verdict_times)} live verdicts for {runs} runs")
    return Served(acknowledged, verdict_times[-1] - start - SETTLE_SECONDS)


def _send(port: int, batches: Path) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=_PATIENCE_SECONDS)
    with batches.open("rb") as file:
        while prefix := file.read(4):
            body = file.read(int.from_bytes(prefix))
            connection.request("POST", "/v1/traces", body, {"Content-Type": "application/x-protobuf"})
            reply = connection.getresponse()
            if reply.read() or reply.status != 200:
                sys.exit(f"serve did not accept a whole batch: {reply.status}")
    connection.close()
