"""Switches and ports as people list them, and as tools print them."""

import re
from collections.abc import Collection
from functools import lru_cache

INFINIBAND, ETHERNET = "InfiniBand", "Ethernet"

_GUID = re.compile(r"(?:0x|[SH]-)?((?:[0-9a-f]{2}:?){7}[0-9a-f]{2})", re.IGNORECASE)
_MANAGED_SWITCH = re.compile(r"MF\d;([^:]+):[^/]*/(\w+)")
#: Over LLDP, a switch with no name gives its MAC address.
_FACTORY_NAME = re.compile(r"mellanox technologies|^([0-9a-f]{2}:){5}[0-9a-f]{2}$", re.IGNORECASE)
_UNNAMED_ADAPTER = re.compile(r"connectx|bluefield|^localhost|^$", re.IGNORECASE)
_ADAPTER = re.compile(r"mlx\d_\w+|hca[- ]?\d+|ibp?\d+(s\w+)?|en[ops]\d\w*", re.IGNORECASE)
_ETHERNET_PORT = re.compile(r"(eth|en[opsx]|bond|swp|bmc|ipmi|idrac|ilo|mgmt)", re.IGNORECASE)
_SWITCH_PORT = re.compile(r"([a-z][a-z -]*|\d+ge|)[ #]*(\d{1,4}(?:[/:.s]\d{1,4}){0,3})")
#: Words before a port's number that do not tell one of a switch's ports from another.
_PLAIN_PREFIXES = ("", "p", "port", "swp", "sw", "ib", "e", "et", "eth", "ethernet")


def guid_in(text: str) -> str:
    """As `0x` and 16 lower-case digits. Empty if the text is no GUID."""
    found = _GUID.fullmatch(text.strip())
    return f"0x{found[1].replace(':', '').lower()}" if found else ""


@lru_cache(maxsize=2**14)
def switch_name(printed: str) -> str:
    """`MF0;leaf-1:MQM9700/U1` is `leaf-1`. A director's modules stay apart."""
    if managed := _MANAGED_SWITCH.fullmatch(printed.strip()):
        return managed[1] if managed[2] == "U1" else f"{managed[1]}/{managed[2]}"
    return " ".join(printed.split())


@lru_cache(maxsize=2**14)
def switch_key(name: str) -> str:
    """Without letter case or domain. An address such as 10.0.0.1 has no domain."""
    return re.sub(r"(\.[a-z][\w-]*)+\.?$", "", switch_name(name).casefold())


def same_switch(first: str, second: str) -> bool:
    """One name may lack its domain, but `leaf-1.a` is not `leaf-1.b`."""
    short, long = sorted((switch_name(one).casefold() + "." for one in (first, second)), key=len)
    return switch_key(first) == switch_key(second) and long.startswith(short)


def is_factory_name(name: str) -> bool:
    """Nobody has named it, so it may be any of the list's switches or nodes."""
    return bool(_FACTORY_NAME.search(name)) or is_unnamed_adapter(name)


def is_unnamed_adapter(name: str) -> bool:
    return bool(_UNNAMED_ADAPTER.search(name))


def is_adapter(port: str) -> bool:
    """Only a server has a port of such a name."""
    return bool(_ADAPTER.match(port))


def layer_by_name(port: str) -> str:
    """Empty if the name does not tell: `mlx5_0` may be either."""
    if _ETHERNET_PORT.match(port):
        return ETHERNET
    return INFINIBAND if re.match(r"ibp?\d", port, re.IGNORECASE) else ""


def adapter_port(device: str, number: str) -> str:
    """Most adapters have one port, so only a later one is spelt out: `mlx4_0/2`."""
    return device if number in ("", "1") else f"{device}/{number}"


@lru_cache(maxsize=2**14)
def node_port_key(port: str) -> str:
    """Equal for `mlx5_0`, `MLX5_0/1` and `mlx5_0 port 1`."""
    numbered = re.fullmatch(r"(.+?)(?:[/:]| port ?| p)(\d)", port.casefold())
    name = adapter_port(numbered[1], numbered[2]) if numbered else port.casefold()
    return re.sub(r"[\s_-]", "", name)


@lru_cache(maxsize=2**14)
def switch_port_key(port: str) -> tuple[str, tuple[int, ...]]:
    """Its kind and its numbers. `Port 7`, `swp7` and `07` are all of no kind, and number 7."""
    text = " ".join(port.casefold().split())
    if not (found := _SWITCH_PORT.fullmatch(text)):
        return text, ()
    kind = re.sub(r"[ -]", "", found[1])
    numbers = tuple(map(int, re.findall(r"\d+", found[2])))
    return "" if kind in _PLAIN_PREFIXES else kind, numbers


def same_switch_port(first: str, second: str, all_ports: Collection[str]) -> bool | None:
    """None where the two spellings cannot be compared. `all_ports` are that switch's known ones.

    `1/7` is 7 only where all the switch's ports that are so spelt begin with `1/`.
    """
    (kind, short), (other_kind, long) = sorted(
        map(switch_port_key, (first, second)), key=lambda key: len(key[1])
    )
    if not short:
        return (kind, short) == (other_kind, long) or None
    if extra := len(long) - len(short):
        spelt_so = [one for _, one in map(switch_port_key, all_ports) if len(one) == len(long)]
        if max(long[:extra]) > 1 or any(one[:extra] != long[:extra] for one in spelt_so):
            return None
    if long[extra:] != short:
        return False
    is_a_management_port = "m" in (kind[:1], other_kind[:1])
    if kind == other_kind or not (is_a_management_port or (kind and other_kind)):
        return True
    # `Te1/0/1` is short for `TenGigabitEthernet1/0/1`.
    return bool(kind and other_kind and kind[:2] == other_kind[:2]) or None
