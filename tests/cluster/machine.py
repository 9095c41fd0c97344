"""A simulated server: what it is built of, and the faults that were planted in it.

Its rates are near those that are published for healthy machines. None was measured here.
"""

import json
import os
import random
import time
from collections import namedtuple
from pathlib import Path

Hardware = namedtuple(
    "Hardware", "model cards generation links host_copy peer_copy all_reduce port"
)
HARDWARE = {
    "hgx-a100": Hardware("NVIDIA A100-SXM4-80GB", 8, 4, 12, 25, 270, 235, 200),
    "hgx-h100": Hardware("NVIDIA H100 80GB HBM3", 8, 5, 18, 55, 390, 479, 400),
    "hgx-h200": Hardware("NVIDIA H200", 8, 5, 18, 55, 390, 479, 400),
    "hgx-b200": Hardware("NVIDIA B200", 8, 5, 18, 55, 770, 830, 400),
    "gb200-nvl72": Hardware("NVIDIA GB200", 4, 5, 18, 200, 770, 663, 400),
    "mi300x": Hardware("AMD Instinct MI300X", 8, 5, 7, 55, 48, 319, 400),
    "mi325x": Hardware("AMD Instinct MI325X", 8, 5, 7, 55, 48, 319, 400),
    "mi355x": Hardware("AMD Instinct MI355X", 8, 5, 7, 55, 59, 400, 400),
}
DISKS = {"nvme0n1": "Example Boot 960GB", "nvme1n1": "Example DC 7TB", "nvme2n1": "Example DC 7TB"}
#: As on real servers, HIP does not count the cards in the order of their addresses.
HIP_ORDER = (3, 0, 2, 1, 7, 4, 6, 5)


class Machine:
    def __init__(self, folder):
        self.folder = Path(folder)
        self._state = json.loads((self.folder / "machine.json").read_text())
        self.name, self.number = self._state["name"], self._state["number"]
        self.hardware = HARDWARE[self._state["hardware"]]
        self.link_layer, self.faults = self._state["link_layer"], self._state["faults"]
        self.is_amd = self.hardware.model.startswith("AMD")
        self.cards = range(self.hardware.cards)

    def neighbour(self, name):
        return self if name == "localhost" else Machine(self.folder.with_name(name))

    def has(self, *fault, usual=None):
        """The planted value of `has("rate", 3)`, or else the healthy one."""
        return self.faults.get(" ".join(map(str, fault)), usual)

    def rate(self, usual, *fault):
        """A fault is a factor."""
        return usual * self.has(*fault, usual=1) * random.uniform(0.997, 1.003)

    def strike(self, tool):
        """Faults under `during TOOL` set in when that tool first runs. Returns whether any did."""
        later = self.faults.pop(f"during {tool}", {})
        if later:
            self.faults.update(later)
            self._state["struck"] = {"uptime": uptime(), "time": time.time()}
            (self.folder / "machine.new").write_text(json.dumps(self._state))
            (self.folder / "machine.new").replace(self.folder / "machine.json")
        return bool(later)

    @property
    def struck(self):
        return self._state.get("struck")

    def uuid(self, card):
        return f"GPU-{100 * self.number + card:08x}-aaaa-bbbb-cccc-dddddddddddd"

    def bus(self, card):
        return f"0000:{24 + card:02x}:00.0"

    def driver_id(self, card):
        return 40000 + 111 * card

    def visible(self):
        """The cards that a program sees, in its order."""
        if self.is_amd:
            chosen = os.environ.get("HIP_VISIBLE_DEVICES")
            return [HIP_ORDER[int(n)] for n in chosen.split(",")] if chosen else list(HIP_ORDER)
        chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
        return [card for card in self.cards if not chosen or self.uuid(card) in chosen]

    def ports(self):
        """One for each card, then a spare Ethernet port with no cable."""
        wired = [self._port(card, self.link_layer) for card in self.cards if self.link_layer]
        return [*wired, self._port(len(self.cards), "Ethernet") | {"is_up": False, "gbits": 40}]

    def _port(self, number, link_layer):
        device = f"mlx5_{number}"
        return {
            "number": number,
            "device": device,
            "interface": f"{'ib' if link_layer == 'InfiniBand' else 'ens'}{number}",
            "link_layer": link_layer,
            "is_up": not self.has("down", device),
            "gbits": self.has("gbits", device, usual=self.hardware.port),
            "lid": 100 * self.number + number if link_layer == "InfiniBand" else 0,
            "leaf": self.has("leaf", device, usual=number),
        }


def uptime():
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def lines(*parts):
    """Texts, and lists of them, as one text."""
    flat = (line for part in parts for line in ([part] if isinstance(part, str) else part))
    return "".join(f"{line}\n" for line in flat)
