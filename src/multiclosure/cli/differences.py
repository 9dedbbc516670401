"""Say how a stored card or key differs from the present one."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

MAX_LISTED = 4
HASH = re.compile(r"[0-9a-f]{12}")
_ABSENT = object()


def differences(stored: Mapping[str, Any], present: Mapping[str, Any]) -> str:
    """The first few differences in words, or nothing if there are none.

    >>> differences({"seed": 2, "model": {"kind": "linear"}}, {"seed": 1, "model": {"kind": "linear"}})
    'seed is 2, and now 1'
    """
    found = list(_compare(stored, json.loads(json.dumps(present)), ""))
    more = [f"and {len(found) - MAX_LISTED} more"] if len(found) > MAX_LISTED else []
    return "; ".join(found[:MAX_LISTED] + more)


def _compare(stored: Any, present: Any, key: str) -> Iterator[str]:
    if stored == present:
        return
    if key == "datasets":
        before, now = ({entry["dataset"]: entry for entry in entries} for entries in (stored, present))
        yield from ["the order of the datasets differs"] if before == now else _compare(before, now, "dataset")
    elif isinstance(stored, dict) and isinstance(present, dict):
        for name in stored | present:
            yield from _compare(stored.get(name, _ABSENT), present.get(name, _ABSENT), f"{key} {name}".strip())
    elif stored is _ABSENT or present is _ABSENT:
        yield f"{key} is {'absent' if stored is _ABSENT else 'present'}"
    elif key.endswith("source") or any(HASH.search(json.dumps(each)) for each in (stored, present) if _is_text(each)):
        yield f"the content of the files differs for {key.removesuffix(' files')}"
    else:
        yield f"{key} is {json.dumps(stored):.60}, and now {json.dumps(present):.60}"


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and any(map(_is_text, value)))
