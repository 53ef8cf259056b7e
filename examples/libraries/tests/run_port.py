"""Prints what the Python port gives for each call in a JSON file."""

import json
import sys
from pathlib import Path

from public_ids import Key


def answer(call: dict[str, str]) -> dict[str, str]:
    try:
        key = Key(call["secret"].encode(), call["prefix"])
        return {"Ok": key.hide(int(call["hide"])) if "hide" in call else str(key.reveal(call["reveal"]))}
    except ValueError as error:
        return {"Err": str(error)}


print(json.dumps([answer(call) for call in json.loads(Path(sys.argv[1]).read_bytes())]))
