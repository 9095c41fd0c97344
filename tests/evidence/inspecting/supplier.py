"""A supplier who runs the simulator's tools on each server, and sends a folder for each."""

import io
import json
import random
import re
from contextlib import redirect_stderr, redirect_stdout

from evidence.inspection import inspect
from tests.cluster import amd_tools, card_reports, common_tools, host_reports, nvidia_tools
from tests.cluster import port_reports as ports
from tests.cluster.machine import Machine

_HOST_TOOLS = ("dmesg", "dmidecode", "ipmitool sdr elist", "ipmitool sel elist")


def printed(tool, machine, arguments=""):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(out):
        tool(machine, arguments.split())
    return out.getvalue()


def burn(machine, precision="FLOATS", rate=50_000):
    lines = [card_reports.card_line(machine, card) for card in machine.cards]
    lines += ["Burning for 600 seconds.", f"Initialized device 0 with 8 MB, using {precision}"]
    errors = [machine.has("wrong", card, usual=0) for card in machine.cards]
    for step in range(1, 11):
        rates = (machine.rate(rate, "compute", card) for card in machine.cards)
        work = " - ".join(f"{step * 305} ({one:.0f} Gflop/s)" for one in rates)
        heat = " - ".join("70 C" for _ in errors)
        wrong = " - ".join(map(str, errors))
        lines += [f"{10 * step}.0%  proc'd: {work}   errors: {wrong}   temps: {heat} "]
    lines += ["done", f"Tested {len(errors)} GPUs:"]
    lines += [f"\tGPU {card}: {'FAULTY' if count else 'OK'}" for card, count in enumerate(errors)]
    return "\n".join(lines) + "\n"


def all_reduce(machine, largest="16G"):
    return printed(common_tools.all_reduce_perf, machine, f"-b 1G -e {largest} -g 8")


def _tests(machine):
    if machine.is_amd:
        return {"transfers": printed(amd_tools.transfer_bench, machine, "a2a")}
    copies = "-t host_to_device_memcpy_ce device_to_device_memcpy_read_ce"
    return {
        "burn": burn(machine),
        "dcgm": printed(nvidia_tools.dcgmi, machine, "diag -r 3 -j"),
        "copies": printed(nvidia_tools.nvbandwidth, machine, copies),
    }


def outputs(machine):
    host = host_reports.reports(machine)
    found = {
        **{k: v for k, v in card_reports.reports(machine).items() if "process" not in k},
        **{k: v for k, v in host.items() if k in _HOST_TOOLS or k.startswith("smartctl")},
        **_tests(machine),
        "ibstat": ports.reports(machine)["ibstat"],
        "nccl": all_reduce(machine),
        "stream": printed(common_tools.stream, machine),
    }
    # The simulator's healthy servers have faults in their past, which an inspection would tell of.
    found["ipmitool sel elist"] = found["ipmitool sel elist"].replace(
        "Power Supply AC lost", "Presence detected", 1
    )
    if not machine.is_amd:
        query = found["nvidia-smi -q"]
        found["nvidia-smi -q"] = re.sub(r"(DRAM Uncorrectable +: )7\b", r"\g<1>0", query)
    return found


class Supplier:
    def __init__(self, folder):
        self.folder, self.sent, self._count = folder, folder / "sent", 0
        random.seed(15)

    def machine(self, name, faults=None, hardware="hgx-h100"):
        self._count += 1
        faults = dict(faults or {})
        faults |= faults.pop("later", {})
        state = {"name": name, "number": self._count, "hardware": hardware, "faults": faults}
        state |= {"link_layer": "InfiniBand", "struck": {"uptime": 9000, "time": 1_790_000_000}}
        (self.folder / name).mkdir()
        (self.folder / name / "machine.json").write_text(json.dumps(state))
        return Machine(self.folder / name)

    def send(self, name, faults=None, hardware="hgx-h100", only=None):
        machine = self.machine(name, faults, hardware)
        for tool, text in outputs(machine).items():
            if only is None or tool in only:
                self.write(name, tool, text)
        return machine

    def write(self, node, tool, text):
        path = self.path(node, tool)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def path(self, node, tool):
        return self.sent / node / (re.sub(r"\W+", "_", tool) + ".txt")

    def inspect(self):
        return inspect(self.sent, self.folder / "work")


def flagged(answer):
    return {node: str(status) for node, status in answer.nodes.items() if status != "ok"}


def said(answer, node):
    return " ".join(sign.text for sign in answer.signs if sign.node == node)
