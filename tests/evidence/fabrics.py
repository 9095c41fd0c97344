"""A synthetic fabric, and what its tools would print of it."""

import json
import zlib
from dataclasses import dataclass

_SPEEDS = {400: ("NDR", "106.25"), 200: ("HDR", "53.125")}


@dataclass
class Link:
    switch: str
    port: int
    rate: int = 400
    is_up: bool = True
    downs: int = 0


def guid(name):
    return f"{zlib.crc32(name.encode()):016x}"


def node_name(number):
    return f"gpu-{number + 1:02}"


def rails(nodes, ports=4, per_group=32):
    """Port n of each node goes to its group's leaf n. By node, then by port."""
    return {
        node_name(n): {
            f"mlx5_{p}": Link(f"leaf-{n // per_group * ports + p}", n % per_group + 1)
            for p in range(ports)
        }
        for n in range(nodes)
    }


def racks(nodes, ports=4, per_rack=4):
    """All of a node's ports go to the switch at the top of its rack."""
    return {
        node_name(n): {
            f"mlx5_{p}": Link(f"tor-{n // per_rack}", n % per_rack * ports + p + 1)
            for p in range(ports)
        }
        for n in range(nodes)
    }


def swap(fabric, first, second):
    (node, port), (other, its_port) = first.split(), second.split()
    fabric[node][port], fabric[other][its_port] = fabric[other][its_port], fabric[node][port]


def cable_list(fabric, trunks=()):
    rows = [
        f"{node},{port},{link.switch},{link.port}"
        for node, ports in fabric.items()
        for port, link in ports.items()
        if link.is_up
    ]
    rows += [f"{name},{port},{link.switch},{link.port}" for name, port, link in trunks]
    return "\n".join(["node,port,switch,switch port", *rows]) + "\n"


def described(switch):
    return f"MF0;{switch}:MQM9700/U1"


def _ibstat(ports):
    return "".join(
        f"CA '{device}'\n\tCA type: MT4129\n\tNumber of ports: 1\n\tPort 1:\n"
        f"\t\tState: {'Active' if link.is_up else 'Down'}\n"
        f"\t\tPhysical state: {'LinkUp' if link.is_up else 'Polling'}\n"
        f"\t\tRate: {link.rate if link.is_up else 10}\n\t\tLink layer: InfiniBand\n"
        for device, link in ports.items()
    )


def _iblinkinfo(node, number, device, link):
    near = f'0x{guid(node + device)} "{f"{node} HCA-{number + 1}":>30}"     12    1[  ] =='
    far = (
        f"( 4X {_SPEEDS[link.rate][1]:>13} Gbps Active/  LinkUp)==>  0x{guid(link.switch)}"
        f'      3 {link.port:4}[  ] "{described(link.switch)}" ( )'
        if link.is_up
        else '(                Down/ Polling)==>             [  ] "" ( )'
    )
    return f"$ iblinkinfo -l -C {device} -P 1 -D 0\n{near}{far}\n"


def own_files(node, ports):
    """As the agent records them. Every counter stood at 5 before the run."""
    files = {"ibstat.txt": _ibstat(ports)}
    for number, (device, link) in enumerate(ports.items()):
        files[f"iblinkinfo-{device}.txt"] = _iblinkinfo(node, number, device, link)
    for folder in ("before", "after"):
        files[f"{folder}/counters.csv"] = "metric,value,device,port,kind\n" + "".join(
            f"ib.errors,{5 + (link.downs if folder == 'after' else 0)},{device},1,link_downed\n"
            for device, link in ports.items()
        )
    return files


def lldp(neighbours):
    """`lldpctl -f json`, from each interface's switch and port."""
    interfaces = [
        {
            interface: {
                "via": "LLDP",
                "chassis": {switch: {"id": {"type": "mac", "value": "02:00:00:00:00:01"}}},
                "port": {"id": {"type": "ifname", "value": port}},
            }
        }
        for interface, (switch, port) in neighbours.items()
    ]
    return json.dumps({"lldp": {"interface": interfaces}}, indent=2) + "\n"


def dump(fabric, trunks=(), adapter=lambda device: device, switch=described):
    """`ibnetdiscover -p`. A trunk is a switch, its port, and a link."""
    cables = [
        (("CA", 1, guid(node + device), f"{node} {adapter(device)}"), link)
        for node, ports in fabric.items()
        for device, link in ports.items()
    ]
    cables += [(("SW", port, guid(name), switch(name)), link) for name, port, link in trunks]
    lines = []
    for near, link in (cable for cable in cables if cable[1].is_up):
        far = ("SW", link.port, guid(link.switch), switch(link.switch))
        lines += (
            f"{a[0]}    10 {a[1]:2} 0x{a[2]} 4x {_SPEEDS[link.rate][0]} - "
            f"{b[0]}    11 {b[1]:2} 0x{b[2]} ( '{a[3]}' - '{b[3]}' )\n"
            for a, b in ((near, far), (far, near))
        )
    return "".join(sorted(lines, reverse=True))
