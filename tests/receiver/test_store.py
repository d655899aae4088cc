import codecs
import json
import os

import pytest

from otel_evals.receiver import store as store_module
from otel_evals.receiver.request import Export
from otel_evals.receiver.store import Store, StoreError
from otel_evals.telemetry.files.ledger import read_account
from otel_evals.watch.follower import Follower

from support.receiving import as_json, as_protobuf, logs_request, stored
from support.traces import request, spans

RUN = request(spans(["search"]))
EXPORTS = [Export("traces", "json", as_json(RUN)), Export("traces", "protobuf", as_protobuf(RUN))]


def test_files_are_standard_otlp_with_signals_and_encodings_apart(tmp_path):
    log = logs_request({"eventName": "said"})
    with Store(tmp_path) as store:
        for export in [*EXPORTS * 2, Export("logs", "json", as_json(log))]:
            store.append(export)
    proto = as_protobuf(RUN)
    assert {path.name.partition(".")[2]: path.read_bytes() for path in store.files} == {
        "traces.jsonl": (as_json(RUN) + b"\n") * 2,
        "traces.pb": (len(proto).to_bytes(4, "big") + proto) * 2,
        "logs.jsonl": as_json(log) + b"\n",
    }


def test_json_as_an_editor_saved_it_becomes_one_line(tmp_path):
    text = json.dumps(RUN, indent=2).replace("\n", "\r\n")
    with Store(tmp_path) as store:
        store.append(Export("traces", "json", codecs.BOM_UTF8 + text.encode()))
    assert [json.loads(line) for line in store.files[0].read_text().splitlines()] == [RUN]


def test_files_rotate_between_records(tmp_path):
    with Store(tmp_path, rotate_at=2 * len(EXPORTS[0].body) + 10) as store:
        for _ in range(5):
            store.append(EXPORTS[0])
    assert [path.read_bytes().count(b"\n") for path in store.files] == [2, 2, 1]


@pytest.mark.parametrize("export", EXPORTS, ids=["json", "protobuf"])
def test_a_torn_record_is_never_appended_to_or_read_early(tmp_path, export):
    with Store(tmp_path) as first:
        first.append(export)
    record = first.files[0].read_bytes()
    first.files[0].write_bytes(record + record[:30])
    with Store(tmp_path) as second:
        second.append(export)
    follower = Follower(tmp_path, started=0)
    follower.refresh()
    assert (len(list(follower.unread(0))), follower.losses) == (2, [])
    first.files[0].write_bytes(record * 2)
    follower.refresh()
    assert [arrival.address.start for arrival in follower.unread(0)] == [len(record)]


def test_the_cap_counts_earlier_files_and_lifts_when_they_are_moved(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "_SECONDS_BETWEEN_MEASURES", 0)
    folder, export = tmp_path / "store", EXPORTS[0]
    with Store(folder) as first:
        first.append(export)
    with Store(folder, cap=len(export.body) + 10) as second:
        with pytest.raises(StoreError, match="size cap"):
            second.append(export)
        first.files[0].rename(tmp_path / "archived.jsonl")
        second.append(export)
    assert list(folder.glob("*.jsonl")) == second.files


def test_writing_goes_on_in_a_new_file_when_the_open_one_is_removed(tmp_path):
    with Store(tmp_path) as store:
        store.append(EXPORTS[0])
        store.files[0].unlink()
        store.append(EXPORTS[0])
    assert len(stored(tmp_path).spans) == 4
    assert [loss.kind for loss in read_account(tmp_path).losses.values()] == ["removed_file"]


@pytest.mark.parametrize("appends", [0, 1])
def test_a_file_that_is_cut_while_open_is_a_loss_and_is_written_no_more(tmp_path, appends):
    with Store(tmp_path) as store:
        store.append(EXPORTS[0])
        os.truncate(store.files[0], 0)
        for _ in range(appends):
            store.append(EXPORTS[0])
    assert store.files[0].read_bytes() == b""
    assert [loss.kind for loss in read_account(tmp_path).losses.values()] == ["cut_file"]


def test_moving_files_out_of_a_full_store_is_no_loss(tmp_path):
    with Store(tmp_path / "store", cap=len(EXPORTS[0].body) + 10) as store:
        store.append(EXPORTS[0])
        with pytest.raises(StoreError):
            store.append(EXPORTS[0])
        store.files[0].rename(tmp_path / "archived.jsonl")
    assert not read_account(store.folder).losses


@pytest.mark.skipif(os.name != "posix", reason="reads POSIX permissions")
def test_the_store_is_its_owners_alone(tmp_path):
    with Store(tmp_path / "store") as store:
        store.append(EXPORTS[0])
    assert {path.stat().st_mode & 0o077 for path in (store.folder, *store.folder.iterdir())} == {0}


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match=r"cannot use .*store as a store"):
        Store(tmp_path / "file" / "store")
