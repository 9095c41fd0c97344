"""Stand-ins for NVIDIA's tests. Each takes the real one's arguments, and returns its status."""

import json
import sys
import time
from pathlib import Path

from tests.cluster.card_reports import card_line


def option(arguments, name, usual=None):
    return arguments[arguments.index(name) + 1] if name in arguments else usual


def gpu_burn(machine, arguments):
    cards, seconds = machine.visible(), int(arguments[-1])
    print(f"Using compare file: {option(arguments, '-c', 'compare.ptx')}")
    print(f"Burning for {seconds} seconds.")
    print(*(card_line(machine, card) for card in machine.cards), sep="\n")
    if not Path(option(arguments, "-c", "compare.ptx")).exists():
        print("Couldn't init a GPU test: Error in couldn't find compare kernel", file=sys.stderr)
        print("\n\nNo clients are alive!  Aborting", file=sys.stderr)
        return 123
    used = {card: machine.folder / f"events/used.{card}" for card in cards}
    for card, file in used.items():
        file.with_suffix(".new").write_text(str(machine.has("used", card, usual=72934)))
        file.with_suffix(".new").replace(file)
    errors = [machine.has("wrong", card, usual=0) for card in cards]
    for step in range(1, 2 * seconds + 1):
        time.sleep(0.5)
        rates = (machine.rate(335000, "compute", card) for card in cards)
        work = " - ".join(f"{step * 305} ({rate:.0f} Gflop/s)" for rate in rates)
        wrong = " - ".join(f"{count}  (WARNING!)" if count else "0" for count in errors)
        heat = " - ".join(f"{60 + card} C" for card in cards)
        progress = (
            f"\r{50 * step / seconds:.1f}%  proc'd: {work}   errors: {wrong}   temps: {heat} "
        )
        print(progress, end="", flush=True)
    print("\nKilling processes with SIGTERM (soft kill)", flush=True)
    for file in used.values():
        file.unlink()
    time.sleep(int(option(arguments, "-stts", 30)) / 30)  # shortened, like the stages
    print(f"done\n\nTested {len(cards)} GPUs:")
    for place, count in enumerate(errors):
        print(f"\tGPU {place}: {'FAULTY' if count else 'OK'}")
    return 0  # even if a card is faulty


def dcgmi(machine, arguments):
    if arguments[0] != "diag":
        print("Error: Health watches not enabled. Please enable watches.")
        return 255
    level, is_old = int(option(arguments, "-r")), machine.has("dcgm 3")
    names = {
        "Deployment": ["Denylist", "NVML Library"] if is_old else ["software"],
        "Integration": ["PCIe" if is_old else "pcie"] if level > 1 else [],
        "Hardware": ["GPU Memory" if is_old else "memory"] if level > 1 else [],
        "Stress": ["Targeted Power" if is_old else "targeted_power"] if level > 2 else [],
    }

    def test(category, name):
        statuses = [machine.has("diag", name, card, usual="Pass") for card in machine.cards]
        if is_old:
            results = [{"gpu_id": str(n), "status": one} for n, one in enumerate(statuses)]
            return {
                "name": name,
                "results": [{"status": "Pass"}] if category == "Deployment" else results,
            }
        entity = {"entity_group": "GPU", "entity_group_id": 1}
        results = [{**entity, "entity_id": n, "status": one} for n, one in enumerate(statuses)]
        return {"name": name, "results": results, "test_summary": {"status": min(statuses)}}

    categories = [
        {"category": category, "tests": [test(category, name) for name in own]}
        for category, own in names.items()
        if own
    ]
    title = "DCGM GPU Diagnostic" if is_old else "DCGM Diagnostic"
    version = {"version": "3.3.9"} if is_old else {"metadata": {"version": "4.2.3"}}
    report = json.dumps({title: {"test_categories": categories}, **version}, indent="\t")
    print(report)
    return 226 if '"Fail"' in report else 0


def nvbandwidth(machine, arguments):
    cards = machine.visible()
    print("nvbandwidth Version: v0.8\n")
    for place, card in enumerate(cards):
        print(f"Device {place}: {machine.hardware.model} (0000{machine.bus(card)[:-2]})")
    for test in arguments[arguments.index("-t") + 1 :]:
        if "host" in test:
            title = f"CPU(row) {'->' if test.startswith('host') else '<-'} GPU(column)"
            rows = [[machine.rate(machine.hardware.host_copy, "host copy", n) for n in cards]]
        else:
            title, usual = "GPU(row) -> GPU(column)", machine.hardware.peer_copy
            rows = [
                [a != b and machine.rate(usual, "peer copy", a, b) for b in cards] for a in cards
            ]
        print(f"\nRunning {test}.\nmemcpy CE {title} bandwidth (GB/s)")
        print("  " + "".join(f"{place:10}" for place in range(len(cards))))
        for place, row in enumerate(rows):
            print(f"{place:2}" + "".join(f"{n:10.2f}" if n else f"{'N/A':>10}" for n in row))
        print(f"\nSUM {test} {sum(map(sum, rows)):.2f}")
    print("\nNOTE: The reported results may not reflect the full capabilities of the platform.")
    return 0


def p2p_bandwidth_latency(machine, arguments):
    cards, usual = machine.visible(), machine.hardware.peer_copy
    print("Unidirectional P2P=Enabled Bandwidth (P2P Writes) Matrix (GB/s)")
    print("   D\\D" + "".join(f"{card:>6} " for card in cards))
    for src in cards:
        rates = (
            machine.rate(2500 if src == dst else usual, "peer copy", src, dst) for dst in cards
        )
        print(f"{src:>6} " + " ".join(f"{rate:6.2f}" for rate in rates))
    print("\nNOTE: The CUDA Samples are not meant for performance measurements.")
    return 0
