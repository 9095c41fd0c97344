"""What a client of an old OpenAPI schema would miss in a new one, or newly have to send."""

import json
import re

_WORDS = ("description", "summary", "title", "examples", "info", "tags")
_BOUNDS = dict.fromkeys(("maximum", "maxLength", "maxItems"), 1)
_BOUNDS |= dict.fromkeys(("minimum", "minLength", "minItems"), -1)


def losses(old, new):
    yield from _compared(old, new, "")
    before, after = (one["components"]["schemas"] for one in (old, new))
    for name in _sent(old) & after.keys():
        needed = [set(own[name].get("required", ())) for own in (before, after)]
        yield from (f"{name} now needs {field}" for field in needed[1] - needed[0])


def _sent(schema):
    """The components that requests are made of."""
    found = set()
    waiting = [one.get("requestBody") for path in schema["paths"].values() for one in path.values()]
    while waiting:
        named = set(re.findall(r"#/components/schemas/(\w+)", json.dumps(waiting.pop()))) - found
        found |= named
        waiting += [schema["components"]["schemas"][name] for name in named]
    return found


def _compared(old, new, place):
    if place.endswith("/parameters") and new:
        before, after = ({one["name"]: one for one in own} for own in (old, new))
        yield from _compared(before, after, f"{place}/properties")
        for name in after:
            if after[name].get("required") and not before.get(name, {}).get("required"):
                yield f"{place}/{name} is now required"
    elif isinstance(old, dict) and isinstance(new, dict):
        words, bounds = ((), {}) if place.endswith("/properties") else (_WORDS, _BOUNDS)
        for key in old.keys() - words:
            if not (key in bounds and (new.get(key, old[key]) - old[key]) * bounds[key] >= 0):
                yield from _compared(old[key], new.get(key), f"{place}/{key}")
        for key in (new.keys() - old.keys()) & {*bounds, "pattern", "enum"}:
            yield f"{place}/{key} is a new limit"
    elif isinstance(old, list) and isinstance(new, list):
        for one in old:
            if all(any(_compared(one, other, f"{place}/*")) for other in new):
                yield f"{place} has lost {one}"
    elif old != new:
        yield f"{place} has changed"
