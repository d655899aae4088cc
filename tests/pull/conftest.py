import pytest
from urllib3.util import Retry

from support.real_backends import INSTALLED

collect_ignore = [] if INSTALLED else ["test_real_backends.py"]


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    """Retries still happen, and still obey Retry-After."""
    monkeypatch.setattr(Retry, "get_backoff_time", lambda self: 0)
