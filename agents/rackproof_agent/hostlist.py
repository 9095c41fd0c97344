"""Slurm host lists, such as `gpu-[01-04,07],login`."""

from __future__ import annotations

import re

from rackproof_agent.messages import AgentError

_MOST = 100_000


def expand(text: str) -> list[str]:
    names: list[str] = []
    for item in re.findall(r"(?:[^\s,\[]|\[[^\]]*\]?)+", text):
        names += _expand(item)
    if bad := [name for name in names if not re.fullmatch(r"\w[\w.-]*", name)]:
        raise AgentError(f"`{bad[0]}` is not a node name or a host list.")
    return list(dict.fromkeys(names))


def _expand(item: str) -> list[str]:
    group = re.search(r"\[(\d+(?:-\d+)?(?:, ?\d+(?:-\d+)?)*)\]", item)
    if not group:
        return [item]
    tails = _expand(item[group.end() :])
    names: list[str] = []
    for part in group[1].split(","):
        low, _, high = part.strip().partition("-")
        numbers = range(int(low), int(high or low) + 1)
        if not numbers or len(names) + len(numbers) * len(tails) > _MOST:
            raise AgentError(f"`{item}` must name between 1 and {_MOST:,} nodes.")
        head = item[: group.start()]
        names += (f"{head}{number:0{len(low)}}{tail}" for number in numbers for tail in tails)
    return names


def find(name: str, among: list[str]) -> str | None:
    """The spelling of `name` among these, which may have or lack a domain."""
    name = name.lower()
    exact = [other for other in among if other.lower() == name]
    near = [
        other
        for other in among
        if name.startswith(f"{other.lower()}.") or other.lower().startswith(f"{name}.")
    ]
    return next(iter(exact), near[0] if len(near) == 1 else None)
