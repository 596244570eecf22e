#!/usr/bin/env python3
"""Check meshnode proofs, following docs/protocol.md and proto/meshnode.cddl alone.

Prints `ok AUTHOR_NAME RULE` or `bad: REASON` for each file. Exits 0 if all are ok,
1 if any is bad, and 2 on misuse.
"""

import hashlib
import re
import sys
from collections import defaultdict
from typing import Any, NoReturn

import cbor2
from blake3 import blake3

# The format sets no limit on a proof. This leaves room beside the largest body.
MAX_FILE = 32 << 20

P = 2**255 - 19
L = 2**252 + 27742317777372353535851937790883648493
D = -121665 * pow(121666, -1, P) % P
Point = tuple[int, int, int]


class Bad(Exception):
    """The reason that a proof is refused."""


def need(condition: object, reason: str) -> None:
    if not condition:
        raise Bad(reason)


def add(p: Point, q: Point) -> Point:
    a, c, d = p[2] * q[2] % P, p[0] * q[0] % P, p[1] * q[1] % P
    e = D * c * d % P
    f, g = a * a - e, a * a + e
    x = a * f * (p[0] * q[1] + p[1] * q[0])
    return x % P, a * g * (d + c) % P, f * g % P


def times(n: int, p: Point) -> Point:
    total = (0, 1, 1)
    while n:
        if n & 1:
            total = add(total, p)
        p, n = add(p, p), n >> 1
    return total


def point(data: bytes) -> Point | None:
    # ZIP-215 takes an unreduced y, and a sign bit on x = 0, where RFC 8032 does not.
    sign, y = divmod(int.from_bytes(data, "little"), 2**255)
    square = (y * y - 1) * pow(D * y * y + 1, -1, P) % P
    x = pow(square, (P + 3) // 8, P)
    if x * x % P != square:
        x = x * pow(2, (P - 1) // 4, P) % P
    if x * x % P != square:
        return None
    return (x if x & 1 == sign else -x % P), y % P, 1


def small_order(p: Point | None) -> bool:
    # The group has no point of order 16, so x = 0 can only be the identity here.
    return p is not None and times(8, p)[0] == 0


def zip215(key: bytes, message: bytes, signature: bytes) -> bool:
    a, r, base = point(key), point(signature[:32]), point(b"\x58" + b"\x66" * 31)
    s = int.from_bytes(signature[32:], "little")
    if a is None or r is None or base is None or s >= L:
        return False
    digest = hashlib.sha512(signature[:32] + key + message).digest()
    x, y, z = add(r, times(int.from_bytes(digest, "little") % L, a))
    return small_order(add(times(s, base), (-x, y, z)))


def prefix(domain: str) -> bytes:
    return f"meshnode 1 {domain}\0".encode()


def hashed(domain: str, data: bytes) -> bytes:
    return blake3(prefix(domain) + data).digest()


def signed(key: bytes, domain: str, data: bytes, signature: bytes) -> bool:
    return zip215(key, prefix(domain) + hashed(domain, data), signature)


# A shape is a type, a byte length, a tuple of fields, [item] or a set of choices.
CERTIFICATE = (bytes, 64)
PROOF = (int, (bytes, 64, {bytes, None}), [CERTIFICATE])
HEADER = (int, 32, 32, int, {32, None}, 16, [32], str, int, 32, {bytes, None})
BODY = (16, bytes, str, {16, None}, {16, None})
CLAIM = (int, 32, 32, int, dict)
ADMISSION = (32, str, str, 64)


def fits(value: Any, shape: Any) -> bool:
    if isinstance(shape, int):
        return type(value) is bytes and len(value) == shape
    if isinstance(shape, set):
        return any(fits(value, choice) for choice in shape)
    if isinstance(shape, list):
        return type(value) is list and all(fits(item, shape[0]) for item in value)
    if isinstance(shape, tuple):
        sized = type(value) is list and len(value) == len(shape)
        return sized and all(map(fits, value, shape))
    return value is None if shape is None else type(value) is shape


def refuse_tag(*_: object) -> NoReturn:
    raise Bad("a CBOR tag")


def decode(data: bytes, what: str, shape: object, versioned: bool = True) -> Any:
    try:
        # Left alone, cbor2 acts on tags, some of which cost unbounded time or memory.
        tags: dict[int, Any] = defaultdict(lambda: refuse_tag)
        value = cbor2.loads(data, semantic_decoders=tags, max_depth=16)
        canonical = cbor2.dumps(value) == data
    except (cbor2.CBORError, Bad, ValueError, OverflowError, MemoryError):
        raise Bad(f"the {what} is malformed CBOR") from None
    if versioned and type(value) is list and value and type(value[0]) is int:
        need(value[0] == 1, f"the {what} is version {value[0]}, not 1")
    need(canonical, f"the {what} is not canonical")
    need(fits(value, shape), f"the {what} has the wrong shape")
    return value


def verify(household: bytes, data: bytes) -> tuple[str, str]:
    """Return the author's name and the rule, or raise `Bad`."""
    need(len(data) <= MAX_FILE, "the file is over 32 MiB")
    _, (header, signature, body), certificates = decode(data, "proof", PROOF)
    need(len(header) <= 64 << 10, "the header is over 64 KiB")
    fields = decode(header, "header", HEADER)
    _, home, author, seq, previous, _, parents, rule, _, body_hash, commitment = fields
    need(seq >= 1 and (previous is None) == (seq == 1), "seq or previous is invalid")
    need(parents == sorted(set(parents)), "the parents are not strictly ascending")
    need(re.fullmatch(r"[a-z0-9._-]{1,64}", rule), "the rule's name is invalid")
    need(len(commitment or b"") <= 64, "the commitment is over 64 bytes")
    need(home == household, "the event is of another household")
    need(signed(author, "event", header, signature), "the event's signature fails")
    if body is not None:
        need(len(body) <= 12 << 20, "the body is over 12 MiB")
        need(hashed("body", body) == body_hash, "the body does not match its hash")
        decode(body, "body", BODY, versioned=False)

    need(certificates, "the proof has no admission")
    root = device = decode(certificates[0][0], "claim", CLAIM)[2]
    need(hashed("household", root) == household, "the first issuer is not the root")
    for claim, signature in certificates:
        _, home, issuer, _, statement = decode(claim, "claim", CLAIM)
        need(home == household, "a certificate is of another household")
        need(issuer == device, "an issuer is not the device admitted just before")
        need(signed(issuer, "certificate", claim, signature), "a certificate fails")
        need(list(statement) == ["admission"], "a certificate is not an admission")
        need(fits(statement["admission"], ADMISSION), "an admission is malformed")
        device, recipient, name, consent = statement["admission"]
        need(1 <= len(name.encode()) <= 64, "a name is not of 1 to 64 bytes")
        need(device != root, "the root's key is admitted")
        need(not small_order(point(device)), "a key of small order is admitted")
        terms = household + issuer + device + recipient.encode()
        need(signed(device, "consent", terms, consent), "a consent fails")
    need(device == author, "the last device admitted is not the author")
    return name, rule


def escape(text: str) -> str:
    return "".join(c if c.isprintable() and c != "\\" else repr(c)[1:-1] for c in text)


def main(args: list[str]) -> int:
    if len(args) < 2 or not re.fullmatch(r"[0-9a-fA-F]{64}", args[0]):
        print("usage: verify_proof.py HOUSEHOLD_ID FILE...", file=sys.stderr)
        print("HOUSEHOLD_ID is the whole id: 64 hex digits.", file=sys.stderr)
        return 2
    status = 0
    for path in args[1:]:
        try:
            with open(path, "rb") as file:
                name, rule = verify(bytes.fromhex(args[0]), file.read(MAX_FILE + 1))
            line = f"ok {escape(name)} {rule}"
        except OSError as error:
            line, status = f"bad: cannot read {escape(path)}: {error.strerror}", 1
        except Bad as error:
            line, status = f"bad: {error}", 1
        # A name may hold letters that the terminal's encoding lacks.
        encoding = sys.stdout.encoding
        print(line.encode(encoding, "backslashreplace").decode(encoding))
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
