"""Works out what a run cost, in time and, offline, in money."""

from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from msgspec import Struct

from otel_evals.model.run import Evidence, ModelCall, Run
from otel_evals.model.text import printable
from otel_evals.model.usage import RunUsage
from otel_evals.rules.base import Price
from otel_evals.rules.values import glob_matcher

Prices = Mapping[str, Price]
"""A suite's own prices, by the name or glob of their models."""


class Cost(Struct, frozen=True):
    """What the calls that could be priced cost together."""

    dollars: float
    missing: str | None = None
    """Why the true cost may be higher."""
    evidence: Evidence | None = None


def seconds_of(run: Run) -> float | None:
    """Returns how long the agent worked. The time that it waited for the user does not count."""
    return None if run.duration is None else run.duration / 1e9


def cost_of(run: Run, prices: Prices) -> Cost:
    """Returns the cost of the run's model calls: as recorded, else by `prices`, else by genai-prices."""
    if not run.model_call_list:
        return Cost(0, "no model call was recorded", "model_calls")
    total = Decimal(0)
    missing: str | None = "some model calls were not recorded" if run.partial_model_calls else None
    evidence: Evidence | None = "model_calls" if missing else None
    for call in run.model_call_list:
        if call.cost is not None:
            total += Decimal(repr(call.cost))
        elif call.input_tokens is None or call.output_tokens is None:
            if not missing:
                missing, evidence = "the token usage of a model call was not recorded", "tokens"
        elif (dollars := _price_of(call, prices)) is not None:
            total += dollars
        elif not missing:
            missing = _unpriced(call.model)
    return Cost(float(total), missing, evidence)


def _unpriced(model: str | None) -> str:
    if model is None:
        return 'a model call does not name its model. For any model, give `prices` the key "*"'
    name = printable(model, 100)
    example = f"prices: {{{name}: {{input: 3, output: 15}}}}"
    return f"no price is known for {name}. Give it in dollars for a million tokens: {example}"


def _price_of(call: ModelCall, prices: Prices) -> Decimal | None:
    fitting = [
        (name != call.model, price) for name, price in prices.items() if glob_matcher(name)(call.model or "")
    ]
    if not fitting:
        return _published_price(call)
    price = min(fitting, key=lambda pair: pair[0])[1]
    read, written = call.cached_tokens or 0, call.cache_write_tokens or 0
    items = (
        (max(0, (call.input_tokens or 0) - read - written), price.input),
        (read, price.input if price.cache_read is None else price.cache_read),
        (written, price.input if price.cache_write is None else price.cache_write),
        (call.output_tokens or 0, price.output),
    )
    return sum((tokens * Decimal(repr(dollars)) for tokens, dollars in items), Decimal(0)) / 1_000_000


def _published_price(call: ModelCall) -> Decimal | None:
    model = _published_model(call.model, call.provider) if call.model else None
    if model is None:
        return None
    from genai_prices import Usage

    usage = Usage(
        input_tokens=call.input_tokens,
        output_tokens=call.output_tokens,
        cache_read_tokens=call.cached_tokens or None,
        cache_write_tokens=call.cache_write_tokens or None,
    )
    try:
        # The call's own time chooses among dated prices, so that a stored run always costs the same.
        prices = model.get_prices(datetime.fromtimestamp(call.start / 1e9, UTC))
        return Decimal(prices.calc_price(usage)["total_price"])
    except (ValueError, OverflowError, OSError):  # More cached tokens than tokens, or no real time.
        return None


@lru_cache(maxsize=1024)
def _published_model(name: str, provider: str | None) -> Any:
    """Returns genai-prices' entry for a model. Gateways name it `openai/gpt-4o`, and Gemini `models/...`."""
    from genai_prices import Usage, calc_price

    prefix, _, bare = name.rpartition("/")
    # A compatible server is often recorded as the provider `openai`, so the name alone is tried last.
    for model, provider_id in dict.fromkeys([(name, provider), (bare, prefix or provider), (bare, None)]):
        try:
            return calc_price(Usage(), model, provider_id=provider_id).model
        except LookupError:
            continue
    return None


def run_usage(run: Run, prices: Prices | None) -> RunUsage:
    """Returns what a run used. Without `prices`, only a cost that the telemetry records is known."""
    if run.gaps:
        return RunUsage()
    tokens = dollars = None
    if run.input_tokens is not None and run.output_tokens is not None and not run.partial_tokens:
        tokens = run.input_tokens + run.output_tokens
    if prices is not None or all(call.cost is not None for call in run.model_call_list):
        cost = cost_of(run, prices or {})
        dollars = None if cost.missing else cost.dollars
    return RunUsage(len(run.steps), tokens, dollars, seconds_of(run))
