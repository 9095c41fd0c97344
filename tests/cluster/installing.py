"""Writes a simulated server's answers to disk, where its tools only have to print them."""

import shlex

from tests.cluster import card_reports, host_reports, port_reports
from tests.cluster.machine import HIP_ORDER


def _write(path, text):
    """Whole, since the agent may be reading it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_name(f".{path.name}.new")
    new.write_text(f"{text}\n" if not str(text).endswith("\n") else text)
    new.replace(path)


def install(machine):
    """Again after a fault has struck."""
    root, cases = machine.folder / "root", {}
    answers = card_reports.reports(machine) | host_reports.reports(machine)
    answers |= port_reports.reports(machine)
    for number, (command, text) in enumerate(answers.items()):
        tool, _, arguments = command.partition(" ")
        # The shell prints it itself: a run asks 140 times, and `cat` would be a second process.
        whole = shlex.quote(str(text).removesuffix("\n"))
        _write(answer := machine.folder / f"answers/{number}", f"printf '%s\\n' {whole}")
        cases.setdefault(tool, []).append(f'"{arguments}"*) . {answer};;')
    for tool, own in cases.items():
        if not machine.struck:
            program = machine.folder / "bin" / tool
            program.write_text(f'#!/bin/sh\ncase "$*" in {" ".join(own)} *) exit 2;; esac\n')
            program.chmod(0o755)
    files, links = host_reports.system_files(machine)
    for path, text in (files | _driver_files(machine)).items():
        _write(root / path, text)
    for path, target in links.items():
        if not (root / path).exists():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).symlink_to(root / target)


def _driver_files(machine):
    """Those of AMD's driver, or those that tell the stand-in NVML what to report."""
    files = {}
    for card in machine.cards:
        if machine.is_amd:
            node = f"sys/class/kfd/kfd/topology/nodes/{2 + HIP_ORDER.index(card)}"
            files[f"{node}/gpu_id"] = machine.driver_id(card)
            files[f"{node}/properties"] = (
                f"simd_count 1216\nlocation_id {(24 + card) << 8}\ndomain 0"
            )
            files["sys/class/kfd/kfd/proc/.keep"] = ""
            continue
        usual = {"width": 16, "generation": machine.hardware.generation, "utilization": 100}
        for reading, value in usual.items():
            files[f"../events/{reading}.{card}"] = machine.has(reading, card, usual=value)
    return files | {f"../events/{event}": "" for event in machine.has("nvml", usual=[])}
