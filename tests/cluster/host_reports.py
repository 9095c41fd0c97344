"""What a simulated server's own tools print about its host, and its /sys."""

import json
import time

from tests.cluster.machine import DISKS, lines

_COUNTERS = (
    *("symbol_error", "link_error_recovery", "link_downed", "port_rcv_errors"),
    *("port_rcv_remote_physical_errors", "port_rcv_switch_relay_errors", "port_xmit_discards"),
    *("port_xmit_constraint_errors", "port_rcv_constraint_errors", "local_link_integrity_errors"),
    *("excessive_buffer_overrun_errors", "VL15_dropped"),
)


def disks(machine):
    return {name: model for name, model in DISKS.items() if not machine.has("without", name)}


def reports(machine):
    return {
        "dmesg": _kernel_log(machine),
        "dmidecode": _dmidecode(machine),
        "ipmitool sdr elist": _sensors(machine),
        "ipmitool sel elist": _event_log(machine),
        "ipmitool sel info": "SEL Information\nPercent Used     : 0%\nOverflow         : false\n",
        "ipmitool mc info": f"Firmware Revision         : {machine.has('bmc', usual='24.01')}\n",
        "lsblk": lines(f"{name} {model}" for name, model in disks(machine).items()),
        **{f"smartctl -x -j /dev/{name}": _smart(machine, name) for name in disks(machine)},
    }


def _kernel_log(machine):
    """A healthy boot has alarming words too."""
    boot = [
        "[    0.000000] Linux version 6.8.0-45-generic",
        "[    0.200000] mlx5_core 0000:3a:00.0: firmware version: 28.41.1000",
        "[    0.300000] mlx5_core 0000:3a:00.0: Port module event: module 0, Cable unplugged",
        "[    0.400000] nvme nvme0: Shutdown timeout set to 10 seconds",
    ]
    later = machine.has("kernel log", usual=[])
    return lines(boot, (f"[{machine.struck['uptime']:12.6f}] {message}" for message in later))


def _event_log(machine):
    """An old fault, from before the delivery, is not this trial's."""
    rows = [("01/06/2026 | 09:30:00", "Power Supply PSU2 | Power Supply AC lost")]
    for event in machine.has("bmc log", usual=[]):
        rows += [(time.strftime("%m/%d/%Y | %H:%M:%S", time.gmtime(machine.struck["time"])), event)]
    return lines(f"{n:4x} | {at} | {what} | Asserted" for n, (at, what) in enumerate(rows, 1))


def _dmidecode(machine):
    def module(slot):
        size = "No Module Installed" if machine.has("without", slot) else "512 GB"
        speed = machine.has("speed", slot, usual=4800)
        return (
            17,
            "Memory Device",
            f"Size: {size}",
            f"Locator: {slot}",
            (f"Configured Memory Speed: {speed} MT/s"),
        )

    records = [
        (0, "BIOS Information", "Vendor: Example", f"Version: {machine.has('bios', usual='2.10')}"),
        (1, "System Information", "Product Name: GX-800", f"Serial Number: SN{machine.number:06}"),
        *(module(f"DIMM_{letter}1") for letter in "ABCDEF"),
        (127, "End Of Table"),
    ]
    return "# dmidecode 3.6\nSMBIOS 3.6.0 present.\n\n" + "".join(
        lines(f"Handle 0x{n:04X}, DMI type {kind}, 40 bytes", title, [f"\t{f}" for f in fields], "")
        for n, (kind, title, *fields) in enumerate(records)
    )


def _sensors(machine):
    rows = [
        ("CPU1 Temp", "ok", "3.1", "54 degrees C"),
        ("FAN1", machine.has("sensor FAN1", usual="ok"), "29.1", "9100 RPM"),
        ("FAN9", "ns", "29.9", "No Reading"),
        *(
            (f"PS{n} Status", "ok", f"10.{n}", machine.has("supply", n, usual="Presence detected"))
            for n in range(1, 7)
        ),
    ]
    return lines(
        f"{name:<17}| {n:02X}h | {status:<4}| {entity:>4} | {reading}"
        for n, (name, status, entity, reading) in enumerate(rows)
    )


def _smart(machine, disk):
    health = {"critical_warning": 0, "temperature": 38, "available_spare": 100}
    report = {
        "json_format_version": [1, 0],
        "smartctl": {"version": [7, 4], "argv": ["smartctl", f"/dev/{disk}"], "exit_status": 0},
        "device": {"name": f"/dev/{disk}", "type": "nvme", "protocol": "NVMe"},
        "model_name": DISKS[disk],
        "serial_number": f"S{machine.number}{disk}",
        "smart_status": {"passed": not machine.has("failing", disk)},
        "nvme_smart_health_information_log": {
            **health,
            "media_errors": machine.has("media errors", disk, usual=0),
        },
    }
    return json.dumps(report, indent=2) + "\n"


def system_files(machine):
    """Texts by path, and the targets of links by path. A card and its port share a bridge."""
    memory = machine.has("memory", usual=3 * 2**30 - 2**25)
    files, links = {"proc/meminfo": f"MemTotal: {memory} kB\nMemAvailable: {memory // 2} kB"}, {}
    for disk, model in disks(machine).items():
        files |= {f"sys/block/{disk}/size": 2**34, f"sys/block/{disk}/device/model": model}
    for card in machine.cards:
        place = f"sys/devices/pci0000:00/bridge-{card}/{machine.bus(card)}"
        files[f"{place}/numa_node"] = card // 4
        links[f"sys/bus/pci/devices/{machine.bus(card)}"] = place
    for port in machine.ports():
        device, interface = port["device"], port["interface"]
        adapter = f"sys/devices/pci0000:00/bridge-{port['number']}/{device}"
        own, net = f"sys/class/infiniband/{device}/ports/1", f"sys/class/net/{interface}"
        links |= {f"sys/class/infiniband/{device}/device": adapter, f"{net}/device": adapter}
        files |= {
            f"{adapter}/net/{interface}/ifindex": port["number"],
            f"{own}/link_layer": port["link_layer"],
            f"{own}/state": "4: ACTIVE" if port["is_up"] else "1: DOWN",
            f"{own}/rate": f"{port['gbits']} Gb/sec (4X NDR)",
            # Counts from before the trial are not its own.
            **{f"{own}/counters/{name}": machine.has(name, device, usual=2) for name in _COUNTERS},
            f"{net}/speed": port["gbits"] * 1000 if port["is_up"] else -1,
            f"{net}/operstate": "up" if port["is_up"] else "down",
            f"{net}/carrier_down_count": machine.has("link_downed", device, usual=2),
            f"{net}/statistics/rx_crc_errors": machine.has("port_rcv_errors", device, usual=2),
        }
    return files, links
