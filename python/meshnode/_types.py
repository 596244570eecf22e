"""What the common operations give. Each is a plain dict, and may hold more than is named here."""

from typing import NotRequired, TypedDict, TypeVar

_Item = TypeVar("_Item")


class Results(list[_Item]):
    """A list that also knows how many more items its `limit` left out."""

    left_out: int = 0


class Saved(TypedDict):
    """A write. Its `event` is None if nothing had to change."""

    id: str
    event: str | None
    existed: NotRequired[bool]
    masked: NotRequired[list[str]]
    original_kept: NotRequired[bool]


class Memory(TypedDict):
    """A memory, which also has the fields of its kind. Its time is in RFC 3339."""

    id: str
    kind: str
    text: str
    tags: list[str]
    importance: float
    time: str
    stack: str


class Hit(Memory):
    """A result of a search."""

    score: float


class Brief(TypedDict):
    """What an agent should know as it starts work."""

    text: str
    tokens: int
    budget: int
