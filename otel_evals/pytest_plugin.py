"""Adds the `trajectory` fixture. pytest loads this in every project, so it imports nothing of ours."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from otel_evals.api import Trajectory


@pytest.fixture
def trajectory(request: pytest.FixtureRequest) -> Iterator["Trajectory"]:
    """Captures the test's spans, for `trajectory.assert_rules(...)` and `trajectory.assert_case(...)`."""
    from otel_evals.api import Trajectory

    with Trajectory(request.node.name, request.path.parent) as captured:
        yield captured
