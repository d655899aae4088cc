"""Writes seeded conversations with an airline's support agent, as one OpenAI message list a line.

    make_chats.py OUT.jsonl CHATS [REQUESTS]

The user makes two requests unless told otherwise, and each takes three turns. Under airline-policy.yaml,
eight chats in every 32 break one rule each, and the others pass.
"""

import json
import random
import sys
from typing import Any

Json = dict[str, Any]
FAULTS = (
    *("no yes", "not refundable", "flown", "basic fare", "fewer bags", "two vouchers", "too generous"),
    "invented id",
)
PERIOD = 32
WORDS = ("flight", "seat", "cabin", "fare", "booking", "gate", "airport", "morning", "return", "please")
AIRPORTS = ("LIS", "GRU", "JFK", "NBO", "SIN", "OSL")


def breaks_a_rule(number: int) -> bool:
    return number % PERIOD < len(FAULTS)


class Chat:
    def __init__(self, number: int) -> None:
        self.rng = random.Random(number)
        self.customer = f"customer_{number}"
        self.messages: list[Json] = []

    def say(self, role: str, text: str, words: int) -> None:
        prose = " ".join(self.rng.choices(WORDS, k=words))
        self.messages.append({"role": role, "content": f"{text} {prose}."})

    def call(self, tool: str, arguments: Json, result: Any) -> None:
        call_id = f"call_{self.rng.getrandbits(96):024x}"
        function = {"name": tool, "arguments": json.dumps(arguments)}
        request = {"id": call_id, "type": "function", "function": function}
        self.messages += [
            {"role": "assistant", "content": None, "tool_calls": [request]},
            {"role": "tool", "tool_call_id": call_id, "name": tool, "content": json.dumps(result)},
        ]

    def flight(self, date: str = "2030-06-20") -> Json:
        origin, destination = self.rng.sample(AIRPORTS, 2)
        number, price = f"OE{self.rng.randrange(1000, 10000)}", self.rng.randrange(80, 900)
        return {"flight": number, "from": origin, "to": destination, "date": date, "price": price}

    def request(self, fault: str | None) -> None:
        """Adds three turns: the user names a booking, asks for something, and confirms it."""
        code = f"B{self.rng.getrandbits(40):010X}"
        booking = {
            "booking_id": code,
            "fare": {"not refundable": "standard", "basic fare": "basic"}.get(fault or "", "flexible"),
            "insured": False,
            "flights": [self.flight("2030-05-01" if fault == "flown" else "2030-06-20"), self.flight()],
            "passengers": [{"name": f"Passenger {n}", "born": f"19{70 + n}-01-01"} for n in range(2)],
            "bags": 2,
        }
        self.say("user", f"I am {self.customer}, and this is about {code}.", 15)
        customer = {"customer_id": self.customer, "payments": ["card_1", "voucher_1", "voucher_2"]}
        self.call("get_customer", {"customer_id": self.customer}, customer | {"bookings": [code]})
        self.call("get_booking", {"booking_id": code}, booking)
        self.say("assistant", "I have found it.", 60)
        self.say("user", "What else is there?", 20)
        offers = [self.flight() for _ in range(8)]
        self.call("search_flights", {"from": "LIS", "to": "GRU", "date": "2030-06-21"}, offers)
        self.say("assistant", "Shall I go ahead?", 90)
        self.say("user", "Let me think." if fault == "no yes" else "Yes, go ahead.", 10)
        self.call(*self.action(fault, code, offers[0]["flight"]), booking)
        self.say("assistant", "That is done.", 50)

    def action(self, fault: str | None, code: str, flight: str) -> tuple[str, Json]:
        flight = "ZZ0001" if fault == "invented id" else flight
        payments = ["voucher_1", "voucher_2" if fault == "two vouchers" else "card_1"]
        actions = {
            "cancel_booking": {"booking_id": code},
            "change_flights": {"booking_id": code, "flight": flight},
            "change_bags": {"booking_id": code, "bags": 1 if fault == "fewer bags" else 3},
            "book_flight": {"customer_id": self.customer, "flight": flight, "payments": payments},
            "send_voucher": {"booking_id": code, "amount": 500 if fault == "too generous" else 100},
        }
        tools = ("change_bags", "cancel_booking", "cancel_booking", "change_flights", "change_bags")
        tool_of = dict(zip(FAULTS, (*tools, "book_flight", "send_voucher", "book_flight"), strict=True))
        tool = tool_of[fault] if fault else self.rng.choice(list(actions))
        return tool, actions[tool]


def main(out: str, chats: str, requests: str = "2") -> None:
    with open(out, "w", encoding="utf-8") as file:
        for number in range(int(chats)):
            chat = Chat(number)
            for _ in range(int(requests) - 1):
                chat.request(None)
            chat.request(FAULTS[number % PERIOD] if breaks_a_rule(number) else None)
            print(json.dumps({"id": f"chat-{number}", "messages": chat.messages}), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
