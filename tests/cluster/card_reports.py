"""What nvidia-smi and amd-smi print about a simulated server, by their arguments."""

import json

from tests.cluster.machine import HIP_ORDER, lines

_DEVICE_IDS = {"MI300X": "0x74a1", "MI325X": "0x74a5", "MI355X": "0x75a3"}


def reports(machine):
    return _amd_smi(machine) if machine.is_amd else _nvidia_smi(machine)


def card_line(machine, card):
    model = machine.has("model", card, usual=machine.hardware.model)
    return f"GPU {card}: {model} (UUID: {machine.uuid(card)})"


def _nvidia_smi(machine):
    def by_link(read):
        links = range(machine.hardware.links)
        return "".join(
            lines(card_line(machine, c), [f"\t Link {n}: {v}" for n in links for v in read(c, n)])
            for c in machine.cards
        )

    def speed(card, link):
        usual = {12: "25 GB/s"}.get(machine.hardware.links, "26.562 GB/s")
        return [machine.has("nvlink", card, link, usual=usual)]

    def errors(card, link):
        count = machine.has("nvlink errors", card, link, usual=0)
        if "B200" in machine.hardware.model:
            return [f"Link recovery failed events: {count}", "FEC Errors - 0: 8800123"]
        return ["Replay Errors: 0", f"Recovery Errors: {count}", "CRC Errors: 0"]

    def paths(src):
        usual = f"NV{machine.hardware.links}"
        row = (
            " X " if src == n else machine.has("path", src, n, usual=usual) for n in machine.cards
        )
        return "\t".join([f"GPU{src}", *row, "0-55", str(src // 4)])

    heading = "\t".join(["", *(f"GPU{n}" for n in machine.cards), "CPU Affinity", "NUMA Affinity"])
    return {
        "nvidia-smi -q": _query(machine),
        "nvidia-smi topo -m": lines(heading, map(paths, machine.cards)),
        "nvidia-smi nvlink -s": by_link(speed),
        "nvidia-smi nvlink -e": by_link(errors),
    }


def _outline(rows, depth=0):
    for key, value in rows.items():
        if isinstance(value, dict):
            yield "    " * depth + key
            yield from _outline(value, depth + 1)
        else:
            yield f"{'    ' * depth + key:<42}: {value}"


def _query(machine):
    def of_card(card):
        def errors(older):
            new = machine.has("uncorrected", card, usual=0)
            sram = ("SRAM Correctable", "SRAM Uncorrectable Parity", "SRAM Uncorrectable SEC-DED")
            dram = {"DRAM Correctable": older, "DRAM Uncorrectable": older + new}
            return dict.fromkeys(sram, 0) | dram

        sram = {"SRAM Threshold Exceeded": machine.has("sram", card, usual="No")}
        is_registered = machine.hardware.links > 12
        return {
            "Product Name": machine.has("model", card, usual=machine.hardware.model),
            "Serial Number": f"00000{100 * machine.number + card:08}",
            "GPU UUID": machine.uuid(card),
            "Minor Number": card,
            "VBIOS Version": machine.has("vbios", card, usual="96.00.74.00.01"),
            "FB Memory Usage": {"Total": "81559 MiB"},
            "ECC Mode": {"Current": machine.has("ecc", card, usual="Enabled")},
            "ECC Errors": {"Volatile": errors(0), "Aggregate": errors(7) | sram},
            "Remapped Rows": {
                "Correctable Error": 0,
                "Uncorrectable Error": 0,
                "Pending": machine.has("remap pending", card, usual="No"),
                "Remapping Failure Occurred": machine.has("remap failed", card, usual="No"),
            },
            "GPU Power Readings": {
                "Current Power Limit": f"{machine.has('power limit', card, usual=700)}.00 W"
            },
            "Fabric": {
                "State": "Completed" if is_registered else "N/A",
                "Status": machine.has("fabric", card, usual="Success" if is_registered else "N/A"),
            },
            "Processes": "None",
        }

    report = {
        "Driver Version": machine.has("driver", usual="570.124.06"),
        "Attached GPUs": len(machine.cards),
        **{f"GPU 0000{machine.bus(card).upper()}": of_card(card) for card in machine.cards},
    }
    return lines("", "==============NVSMI LOG==============", "", _outline(report), "")


def _amd_smi(machine):
    def each(describe):
        return json.dumps([{"gpu": n, **describe(n)} for n in machine.cards], indent=4) + "\n"

    def amount(value, unit):
        return {"value": value, "unit": unit}

    def listed(card):
        names = {"kfd_id": machine.driver_id(card), "node_id": 2 + HIP_ORDER.index(card)}
        return {"bdf": machine.bus(card), "uuid": machine.uuid(card)[4:], **names}

    def static(card):
        device_id = machine.has("model", card, usual=_DEVICE_IDS[machine.hardware.model[-6:]])
        return {
            "asic": {"market_name": machine.hardware.model, "device_id": device_id},
            "bus": {"bdf": machine.bus(card), "max_pcie_width": 16},
            "vbios": {"version": machine.has("vbios", card, usual="022.040.003.043.000001")},
            "limit": {"socket_power": amount(machine.has("power limit", card, usual=750), "W")},
            "driver": {"name": "amdgpu", "version": machine.has("driver", usual="6.12.12")},
            "board": {"product_serial": f"6924{100 * machine.number + card:08}"},
            "vram": {"size": amount(196592, "MB")},
        }

    def metric(card):
        return {
            "usage": {"gfx_activity": amount(machine.has("utilization", card, usual=100), "%")},
            "power": {"socket_power": amount(742, "W"), "throttle_status": "N/A"},
            "clock": {"gfx_0": {"clk": amount(1650, "MHz")}},
            "temperature": {"edge": "N/A", "hotspot": amount(74, "C"), "mem": amount(61, "C")},
            "pcie": {
                "width": machine.has("width", card, usual=16),
                "speed": amount(2 ** machine.has("generation", card, usual=5), "GT/s"),
            },
            "ecc": {
                "total_correctable_count": 0,
                "total_uncorrectable_count": machine.has("uncorrected", card, usual=0),
            },
        }

    def links(src):
        def link(dst):
            kind = machine.has("path", src, dst, usual="XGMI") if src != dst else "SELF"
            return {"gpu": dst, "bdf": machine.bus(dst), "link_type": kind, "num_hops": 1}

        return {"bdf": machine.bus(src), "links": list(map(link, machine.cards))}

    def blocks(card):
        count = machine.has("xgmi errors", card, usual=0)
        return {"ecc_blocks": {"XGMI_WAFL": {"correctable_count": 0, "uncorrectable_count": count}}}

    def processes(card):
        entry = {"name": "python3", "pid": 4100}
        return {"process_list": [{"process_info": entry}] if machine.has("busy", card) else []}

    return {
        "amd-smi list": each(listed),
        "amd-smi static": each(static),
        "amd-smi metric --ecc-blocks": each(blocks),
        "amd-smi metric": each(metric),
        "amd-smi topology": each(links),
        "amd-smi xgmi": each(lambda card: {"link_status": ["X", *"U" * 7]}),
        "amd-smi process": each(processes),
    }
