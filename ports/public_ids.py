"""Public IDs such as ord_ecj6thj3tt3ea, as the Rust crate id-types writes and reads them.

Copy this file into your project. It needs only the standard library.

    orders = Key(os.environb[b"PUBLIC_ID_SECRET"], "ord")
    assert orders.reveal(orders.hide(1)) == 1

Every well-formed text reveals some number, so check that the caller may see that row.
"""

import hmac
import re

_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_LOOKALIKES = str.maketrans("ilo", "110")
_MASK = 0xFFFFFFFF
# Rust's white space, which is not Python's.
_SPACE = "[\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*"
# The last digit holds only four bits, so it is even.
_TEXT = re.compile(
    _SPACE + "([a-z0-9]{1,16})_([0-9a-tv-z]{12}[02468acegjmoprtwy])" + _SPACE,
    re.ASCII | re.IGNORECASE,
)


class Key:
    """Turns the numbers of one prefix into public IDs, and back. Bad input raises ValueError."""

    def __init__(self, secret: bytes, prefix: str) -> None:
        if not isinstance(secret, bytes):
            raise TypeError("the secret for public IDs must be bytes, so encode text as UTF-8")
        if len(secret) < 16:
            raise ValueError("the secret for public IDs must have at least 16 bytes")
        if not re.fullmatch("[a-z0-9]{1,16}", prefix):
            raise ValueError("a prefix must be 1 to 16 of a-z and 0-9")
        self._prefix = prefix
        # HKDF-SHA256, and then the key schedule of Speck64/128.
        extracted = hmac.digest(bytes(32), secret, "sha256")
        key = hmac.digest(extracted, f"public id v1 {prefix}\x01".encode(), "sha256")
        round_key, *words = (int.from_bytes(key[at : at + 4], "big") for at in (12, 8, 4, 0))
        self._round_keys: list[int] = []
        for step in range(27):
            self._round_keys.append(round_key)
            words[step % 3], round_key = _round(words[step % 3], round_key, step)

    def hide(self, number: int) -> str:
        """The public ID of a signed 64-bit number."""
        if not -(2**63) <= number < 2**63:
            raise ValueError("an ID must be a signed 64-bit number")
        x, y = (number >> 32) & _MASK, number & _MASK
        for round_key in self._round_keys:
            x, y = _round(x, y, round_key)
        bits = (x << 33) | (y << 1)
        digits = (_ALPHABET[(bits >> shift) & 31] for shift in range(60, -1, -5))
        return f"{self._prefix}_{''.join(digits)}"

    def reveal(self, text: str) -> int:
        """The number of a public ID. It ignores letter case and surrounding spaces."""
        match = _TEXT.fullmatch(text)
        if not match:
            raise ValueError(
                f"this is not a public ID; one is {self._prefix}_ and 13 letters and digits, "
                "so check that it was copied whole"
            )
        prefix, digits = match[1].lower(), match[2].lower()
        if prefix != self._prefix:
            raise ValueError(f"this public ID is of another type: its prefix is {prefix}, not {self._prefix}")
        bits = 0
        for digit in digits.translate(_LOOKALIKES):
            bits = (bits << 5) | _ALPHABET.index(digit)
        x, y = bits >> 33, (bits >> 1) & _MASK
        for round_key in reversed(self._round_keys):
            y = _rotate_right(x ^ y, 3)
            x = _rotate_right(((x ^ round_key) - y) & _MASK, 24)
        return int.from_bytes(((x << 32) | y).to_bytes(8, "big"), "big", signed=True)


def _round(x: int, y: int, key: int) -> tuple[int, int]:
    x = ((_rotate_right(x, 8) + y) & _MASK) ^ key
    return x, _rotate_right(y, 29) ^ x


def _rotate_right(word: int, bits: int) -> int:
    return ((word >> bits) | (word << (32 - bits))) & _MASK
