import os

import pytest

from otel_evals.telemetry.files.ledger import Ledger, read_account
from otel_evals.telemetry.files.sources import find_sources
from otel_evals.telemetry.losses import Loss

REFUSED = Loss("refused_request", "/v1/traces", "it was too large")


def kinds(*names):
    return [loss.kind for loss in find_sources([str(name) for name in names], None).losses]


def store_file(ledger, content=b"12345"):
    path = ledger.path.with_name(f"{ledger.writer}-000001.traces.jsonl")
    path.write_bytes(content)
    ledger.opened(path)
    return path


def test_a_loss_is_found_once_by_a_later_reader(tmp_path):
    ledger = Ledger(tmp_path)
    ledger.record("a", REFUSED)
    ledger.record("a", REFUSED)
    found = find_sources([str(tmp_path)], None)
    assert found.losses == ledger.losses == [REFUSED]
    assert found.sources == found.warnings == []
    assert ledger.path.stat().st_mode & 0o077 == 0


def test_any_writer_can_make_a_loss_good(tmp_path):
    first = Ledger(tmp_path)
    for key in "abc":
        first.record(key, REFUSED)
    first.make_good("a")
    Ledger(tmp_path).make_good("b")
    assert list(read_account(tmp_path).losses) == ["c"]


def test_naming_a_store_file_brings_its_writers_losses(tmp_path):
    ledger = Ledger(tmp_path)
    path = store_file(ledger)
    ledger.record("a", REFUSED)
    assert kinds(path) == kinds(path, ledger.path) == ["refused_request"]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("close", []),
        ("close remove", []),
        ("close cut", ["cut_file"]),
        ("cut close", ["cut_file"]),
        ("remove", ["removed_file"]),
        ("remove close", ["removed_file"]),
    ],
)
def test_a_store_file_that_was_cut_or_removed(tmp_path, steps, expected):
    ledger = Ledger(tmp_path)
    path = store_file(ledger)
    actions = {
        "close": lambda: ledger.closed(path, 5),
        "remove": path.unlink,
        "cut": lambda: os.truncate(path, 2),
    }
    for step in steps.split():
        actions[step]()
    assert kinds(tmp_path) == expected


def test_a_damaged_ledger_is_a_loss(tmp_path):
    ledger = Ledger(tmp_path)
    ledger.record("a", REFUSED)
    os.truncate(ledger.path, 20)
    assert kinds(tmp_path) == ["unreadable_ledger"]


def test_an_entry_that_cannot_be_written_is_a_loss_until_it_is(tmp_path):
    ledger = Ledger(tmp_path)
    ledger.path.mkdir()
    ledger.record("a", REFUSED)
    assert kinds(tmp_path) == ["unreadable_ledger"]
    ledger.path.rmdir()
    ledger.record("b", REFUSED)
    assert kinds(tmp_path) == ["refused_request"] * 2
