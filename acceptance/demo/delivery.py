"""A simulated supplier's zip of twelve servers, three of which have a planted fault."""

import zipfile
from pathlib import Path

from acceptance.demo.server import BUSES, CARDS, MODEL, Server

_NOTE = "Simulated by `rackproof demo`. No real hardware was measured.\n"
#: A zip keeps local time, so east of Greenwich the present would date its runs in the future.
_PACKED = (2025, 6, 2, 12, 0, 0)
#: A program's own mistake, which says nothing against the card.
_PAGE_FAULT = f"[ 3310.502211] NVRM: Xid (PCI:0000:{BUSES[1]}:00): 31, pid=4100, name=python\n"


def write_delivery(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("SIMULATED.txt", _NOTE)
        for number in range(1, 13):
            server = Server(
                f"gpu{number:02}",
                slow_card=2 if number == 10 else None,
                bad_memory_card=5 if number == 3 else None,
            )
            files = {
                "nvidia-smi.csv": _cards(server, number),
                "topology.txt": server.topology(),
                "dmesg.txt": server.kernel_log() + (_PAGE_FAULT if number == 5 else ""),
                "ibstat.txt": "".join(_port(n, is_up=(number, n) != (7, 4)) for n in CARDS),
                "dcgm.txt": server.diagnostics(),
                "gpu_burn.log": server.burn_log(),
                "all_reduce.log": server.all_reduce_log(),
            }
            for name, text in files.items():
                archive.writestr(
                    zipfile.ZipInfo(f"{server.name}/{name}", _PACKED), text, zipfile.ZIP_DEFLATED
                )


def _cards(server: Server, number: int) -> str:
    heading = (
        "index, name, serial, uuid, pci.bus_id, vbios_version, driver_version, "
        "ecc.errors.uncorrected.volatile.total\n"
    )
    return heading + "".join(
        f"{card}, {MODEL}, 16523{number:05}{card:03}, {server.uuid(card)}, "
        f"00000000:{BUSES[card].upper()}:00.0, 96.00.74.00.01, 570.133.20, 0\n"
        for card in CARDS
    )


def _port(number: int, *, is_up: bool) -> str:
    state, physical, rate = ("Active", "LinkUp", 400) if is_up else ("Down", "Polling", 10)
    return (
        f"CA 'mlx5_{number}'\n\tCA type: MT4129\n\tNumber of ports: 1\n"
        f"\tFirmware version: 28.39.1002\n\tPort 1:\n\t\tState: {state}\n"
        f"\t\tPhysical state: {physical}\n\t\tRate: {rate}\n\t\tLink layer: InfiniBand\n"
    )
