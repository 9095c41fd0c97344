"""Why a program would not run here. Finding out starts no load."""

from __future__ import annotations

import os
import platform
import re
import shlex
import shutil
import struct
from pathlib import Path

from rackproof_agent import installing, tools
from rackproof_agent.files import system_root
from rackproof_agent.programs import Program

#: By the number that an ELF file gives its processor.
_MACHINES = {62: "x86_64", 183: "aarch64", 21: "ppc64le", 22: "s390x", 243: "riscv64"}
_PT_INTERP = 3
#: Arguments that only ask, what a tool that cannot work then prints, and what mends that.
_PROBES = {
    "nvidia-smi": (
        "-L",
        r"Failed to initialize NVML.*|NVIDIA-SMI (has failed|couldn't find).*",
        "Install the driver and its libraries in one version, and reboot",
    ),
    "dcgmi": (
        "discovery -l",
        r"Unable to connect to host engine",
        "Start it: `systemctl enable --now nvidia-dcgm`",
    ),
    "amd-smi": (
        "list",
        r".*(driver not (loaded|initialized)|Drivers not loaded|ImportError|ModuleNotFoundError).*",
        "Load amdgpu, and install amd-smi from the same ROCm",
    ),
    "vllm": ("--version", r"(ImportError|ModuleNotFoundError): .*", "Install it again"),
}
#: Tools that need root, unless the user may write to these files.
_NEEDS_ROOT = {
    "dmidecode|smartctl|nvme|mlxlink": "",
    "ipmitool": "dev/ipmi[0-9]",
    "perfquery|iblinkinfo|ibnetdiscover|ibqueryerrors|ibdiagnet": "dev/infiniband/umad*",
}


def fault_of_tool(tool: str, vendor: str) -> str | None:
    """Of one that the agent starts itself, and so also finds off the PATH."""
    path = tools.find(tool)
    return _fault_of_file(tool, Path(path), vendor) if path else _why_absent(tool, vendor)


def fault_of_program(program: Program, vendor: str) -> str | None:
    """Of one in a stage's command."""
    written = os.path.expanduser(program.name)  # noqa: PTH111
    name, path = Path(written).name, shutil.which(written)
    if not path:
        return _why_absent(written, vendor)
    if fault := _fault_of_file(name, Path(path), vendor):
        return fault
    if program.under_mpi and re.fullmatch(installing.COLLECTIVES, name):
        libraries = _libraries(Path(path))
        if "=>" in libraries and not re.search(r"\blib\w*mpi", libraries):
            what = f"{name} is built without MPI, so each rank would run a collective of its own."
            return what + _to_get(name, vendor)
    if not program.under_sudo and _lacks_root(name):
        return f"{name} needs root."
    return None


def _to_get(name: str, vendor: str) -> str:
    way = installing.how_to_get(name, vendor)
    return f" To get it: {way}." if way else ""


def _why_absent(written: str, vendor: str) -> str:
    places = [Path(written)] if "/" in written else [Path(f, written) for f in os.get_exec_path()]
    for path in places:
        if os.path.isfile(path):  # noqa: PTH113 (pathlib raises in a folder that is closed)
            return f"{path} is not executable. Run `chmod +x` on it, or move it off a noexec mount."
    if "/" not in written and (elsewhere := tools.find(written)):
        return f"{written} is in {Path(elsewhere).parent}, which is not on the PATH. Add it."
    return f"{written} is not installed, or not on the PATH.{_to_get(Path(written).name, vendor)}"


def _fault_of_file(name: str, path: Path, vendor: str) -> str | None:
    try:
        with path.open("rb") as file:
            head = file.read(65536)
    except OSError:  # a program may be run without being read
        head = b""
    fault = None
    if not path.stat().st_size:
        fault = "the file is empty"
    elif name == "gpu_burn" and not any(path.resolve().parent.glob("compare.*")):
        fault = "its compare kernel does not lie beside it"
    elif head.startswith(b"#!"):
        fault = _fault_of_script(head)
    elif head.startswith(b"\x7fELF") and len(head) > 64:
        fault = _fault_of_binary(path, head)
    if fault:
        return f"{path} cannot run: {fault}.{_to_get(name, vendor)}"
    if name == "stream" and "-im" in path.resolve().name:
        return f"{path} is ImageMagick's, not the memory test.{_to_get(name, vendor)}"
    if name in _PROBES:
        arguments, sign, remedy = _PROBES[name]
        printed = tools.ask(f"{shlex.quote(str(path))} {arguments}", 120)
        if printed.status is None:
            return f"{printed.failure}."
        if said := re.search(sign, (printed.output + printed.errors).decode(errors="replace")):
            return f"{name} cannot run: {said[0].strip().rstrip('.')[:200]}. {remedy}."
    return None


def _fault_of_script(head: bytes) -> str | None:
    line = os.fsdecode(head[2:].partition(b"\n")[0])
    if line.endswith("\r"):
        return "its lines end as on Windows"
    words = line.split()
    needed = words[:1]
    if needed and Path(needed[0]).name == "env":
        needed += [word for word in words[1:] if word[0] != "-" and "=" not in word][:1]
    missing = [interpreter for interpreter in needed if not shutil.which(interpreter)]
    return f"its interpreter, {missing[0]}, is not installed" if missing else None


def _fault_of_binary(path: Path, head: bytes) -> str | None:
    machine = _MACHINES.get(int.from_bytes(head[18:20], "little" if head[5] == 1 else "big"))
    if machine and machine != platform.machine():
        return f"it is built for {machine}, and this node is {platform.machine()}"
    if (loader := _loader(head)) and not Path(loader).exists():
        return f"its loader, {loader}, is not installed"
    libraries = _libraries(path)
    missing = re.findall(r"(\S+) => not found", libraries)
    missing += re.findall(r"version `([^']+)' not found", libraries)
    if missing:
        return f"it needs {', '.join(dict.fromkeys(missing))}, which the loader does not find"
    return None


def _loader(head: bytes) -> str | None:
    """ldd uses its own, so it would not miss this one."""
    if head[4:6] != b"\2\1":  # 64 bits, little-endian
        return None
    (table,), (size, count) = (
        struct.unpack_from("<Q", head, 32),
        struct.unpack_from("<HH", head, 54),
    )
    for start in range(table, min(table + size * count, len(head) - 40), size or 1):
        kind, offset, length = struct.unpack_from("<I4xQ16xQ", head, start)
        if kind == _PT_INTERP:
            return os.fsdecode(head[offset : offset + length].rstrip(b"\0"))
    return None


def _libraries(path: Path) -> str:
    printed = tools.ask(f"ldd {shlex.quote(str(path.absolute()))}")
    return (printed.output + printed.errors).decode(errors="replace")


def _lacks_root(name: str) -> bool:
    for pattern, devices in _NEEDS_ROOT.items():
        if re.fullmatch(pattern, name) and os.geteuid() != 0:
            files = system_root().glob(devices) if devices else ()
            return not any(os.access(file, os.W_OK) for file in files)
    return False
