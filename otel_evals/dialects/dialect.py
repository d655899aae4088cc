from msgspec import Struct


class Dialect(Struct, frozen=True):
    name: str
