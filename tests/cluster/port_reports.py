"""What a simulated server's tools print about its ports. Several of them tell of each one."""

import json

from tests.cluster.machine import lines

_GENERATIONS = {100: "25.78125", 200: "53.125", 400: "106.25"}


def reports(machine):
    ports = machine.ports()
    found = {
        "ibstat": "".join(_ibstat(machine, port) for port in ports),
        "ibv_devinfo": "".join(_devinfo(machine, port) for port in ports),
        "rdma link": lines(map(_rdma_link, ports)),
        "lldpctl -f json": _lldp(machine),
    }
    for port in ports:
        found[f"mlxlink -d {port['device']} "] = _mlxlink(machine, port)
        found[f"ethtool {port['interface']}"] = _ethtool(port)
        if port["link_layer"] == "InfiniBand":
            found[f"iblinkinfo -l -C {port['device']} "] = _link(machine, port)
    return found


def _firmware(machine, port):
    return machine.has("firmware", port["device"], usual="28.41.1000")


def _devinfo(machine, port):
    return lines(
        f"hca_id:\t{port['device']}",
        "\ttransport:\t\t\tInfiniBand (0)",
        f"\tfw_ver:\t\t\t\t{_firmware(machine, port)}",
        "\tphys_port_cnt:\t\t\t1",
        "\t\tport:\t1",
        f"\t\t\tstate:\t\t\t{'PORT_ACTIVE (4)' if port['is_up'] else 'PORT_DOWN (1)'}",
        "\t\t\tactive_mtu:\t\t4096 (5)",
        f"\t\t\tlink_layer:\t\t{port['link_layer']}",
        "",
    )


def _rdma_link(port):
    state = "ACTIVE physical_state LINK_UP" if port["is_up"] else "DOWN physical_state POLLING"
    if port["link_layer"] == "Ethernet":
        return f"link {port['device']}/1 state {state} netdev {port['interface']} "
    subnet = f"subnet_prefix fe80:0000:0000:0000 lid {port['lid']} sm_lid 1 lmc 0"
    return f"link {port['device']}/1 {subnet} state {state} "


def _mlxlink(machine, port):
    speed = f"{port['gbits']}G"
    if port["link_layer"] == "InfiniBand":
        speed = {100: "IB-EDR", 200: "IB-HDR", 400: "IB-NDR"}[port["gbits"]]
    sections = {
        "Operational Info": {
            "State": "Active",
            "Physical state": "LinkUp",
            "Speed": speed,
            "Width": "4x",
        },
        "Troubleshooting Info": {"Status Opcode": 0, "Recommendation": "No issue was observed."},
        "Module Info": {"Identifier": "OSFP", "Tx Power Current [dBm]": "N/A"},
        "Physical Counters and BER Info": {
            "Effective Physical Errors": 0,
            "Effective Physical BER": "15E-255",
            "Raw Physical BER": "3E-9",
            "Link Down Counter": machine.has("link_downed", port["device"], usual=2),
            "Link Error Recovery Counter": 2,
        },
    }
    if not port["is_up"]:
        sections = {title: dict.fromkeys(rows, "N/A") for title, rows in sections.items()}
        sections["Operational Info"] |= {"State": "Polling", "Physical state": "Polling"}
    return (
        "".join(
            lines(
                "", title, "-" * len(title), (f"{key:<35}: {value}" for key, value in rows.items())
            )
            for title, rows in sections.items()
        )
        + "\n"
    )


def _ethtool(port):
    speed = f"{port['gbits']}000Mb/s" if port["is_up"] else "Unknown!"
    link = "yes" if port["is_up"] else "no"
    return lines(
        f"Settings for {port['interface']}:",
        f"\tSpeed: {speed}",
        "\tDuplex: Full",
        f"\tLink detected: {link}",
    )


def _ibstat(machine, port):
    state, physical = ("Active", "LinkUp") if port["is_up"] else ("Down", "Polling")
    return lines(
        f"CA '{port['device']}'",
        "\tCA type: MT4129",
        "\tNumber of ports: 1",
        f"\tFirmware version: {_firmware(machine, port)}",
        "\tPort 1:",
        f"\t\tState: {state}",
        f"\t\tPhysical state: {physical}",
        f"\t\tRate: {port['gbits'] if port['is_up'] else 40}",
        f"\t\tBase lid: {port['lid']}",
        f"\t\tLink layer: {port['link_layer']}",
    )


def _link(machine, port):
    near = f'0x{0xAA000 + port["lid"]:016x} "{machine.name + " " + port["device"]:>30}"'
    near += f" {port['lid']:6}    1[  ]"
    if not port["is_up"]:
        return f'{near} ==(                Down/ Polling)==>             [  ] "" ( )\n'
    leaf = port["leaf"]
    far = f'0x{0xBB000 + leaf:016x} {leaf + 1:6} {_leaf_port(machine, port):4}[  ] "leaf-{leaf}"'
    rate = f"4X {_GENERATIONS[port['gbits']]:>13} Gbps"
    return f"{near} ==( {rate} Active/  LinkUp)==>  {far} ( )\n"


def _leaf_port(machine, port):
    return machine.number if port["leaf"] == port["number"] else 30 + machine.number


def _lldp(machine):
    def neighbour(port):
        chassis = {"id": {"type": "mac", "value": f"02:00:00:00:00:{port['leaf']:02x}"}}
        far_port = {"id": {"type": "ifname", "value": f"swp{_leaf_port(machine, port)}"}}
        seen = {"via": "LLDP", "chassis": {f"leaf-{port['leaf']}": chassis}, "port": far_port}
        return {port["interface"]: seen}

    wired = [p for p in machine.ports() if p["is_up"] and p["link_layer"] == "Ethernet"]
    found = {"interface": list(map(neighbour, wired))} if wired else {}
    return json.dumps({"lldp": found}, indent=2) + "\n"
