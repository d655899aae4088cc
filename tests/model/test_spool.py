import random
import tempfile

import pytest

from otel_evals.errors import OtelEvalsError
from otel_evals.model.spool import Spool


@pytest.mark.parametrize("most_held", [0, 1, 128, 300, 5000])
def test_a_spool_reads_like_a_list_while_it_grows(most_held):
    rng, spool, items = random.Random(most_held), Spool(most_held), []
    for number in range(700):
        spool.append(str(number))
        items.append(str(number))
        start, stop = sorted(rng.choices(range(len(items)), k=2))
        assert list(spool.between(start, stop)) == items[start:stop]
        assert (len(spool), spool[start], spool[-1]) == (len(items), items[start], items[-1])
    assert (list(spool), spool[::50]) == (items, items[::50])
    assert (type(spool.as_list_if_held()) is list) == (most_held >= len(items))


def test_a_temporary_folder_that_cannot_be_used_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(OtelEvalsError, match="Set TMPDIR"):
        Spool(0).append(1)
