"""Checks the chats of make_chats.py with Invariant's local analyzer, and prints the counts of verdicts.

    invariant_policy.py CHATS.jsonl

Its rules are those of airline-policy.yaml. It needs invariant-ai, and not otel-evals.
"""

import json
import os
import sys

from invariant.analyzer import LocalPolicy

LOOKED_UP = """(out: ToolOutput) -> (call: ToolCall)
    call is tool:{}
    out is tool:get_booking
    booking := json_loads(out.content)
    booking.booking_id == call.function.arguments.booking_id"""

POLICY = rf"""
from invariant import count

raise "the user agrees" if:
    (asked: Message) -> (call: ToolCall)
    asked.role == "user"
    match("(book|cancel|change)_.*", call.function.name)
    not match(r"(?is).*\byes\b", asked.content)
    count(max=0):
        asked -> (later: Message)
        later.role == "user"
        later -> call

raise "only refundable bookings are cancelled" if:
    {LOOKED_UP.format("cancel_booking")}
    booking.fare != "flexible"
    not booking.insured

raise "a trip that has begun is not cancelled" if:
    {LOOKED_UP.format("cancel_booking")}
    (flight: dict) in booking.flights
    flight.date <= "2030-06-01"

raise "a basic fare is not changed" if:
    {LOOKED_UP.format("change_flights")}
    booking.fare == "basic"

raise "bags are only added" if:
    {LOOKED_UP.format("change_bags")}
    call.function.arguments.bags < booking.bags

raise "at most one voucher pays" if:
    (call: ToolCall)
    call is tool:book_flight
    len([one for one in call.function.arguments.payments if match("voucher", one)]) > 1

raise "fifty for each passenger" if:
    {LOOKED_UP.format("send_voucher")}
    call.function.arguments.amount > 50 * len(booking.passengers)

raise "ids are not invented" if:
    (call: ToolCall)
    (name: str) in ["customer_id", "booking_id", "flight"]
    name in call.function.arguments
    value := call.function.arguments[name]
    count(max=0):
        (out: ToolOutput) -> call
        value in out.content
    count(max=0):
        (said: Message) -> call
        said.role == "user"
        value in said.content
"""


def main(path: str) -> None:
    os.environ["INVARIANT_MAX_ITERATIONS"] = "1000000"  # Its default of 100 is too few for these chats.
    policy = LocalPolicy.from_string(POLICY)
    with open(path, "rb") as lines:
        failed = [bool(policy.analyze(json.loads(line)["messages"]).errors) for line in lines]
    counts = {"pass": failed.count(False), "fail": failed.count(True), "inconclusive": 0}
    print(json.dumps({"summary": {"runs": counts}}))


if __name__ == "__main__":
    main(sys.argv[1])
