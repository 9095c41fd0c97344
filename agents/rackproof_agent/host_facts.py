"""What /proc and /sys say of the host. None of it needs root."""

from __future__ import annotations

import ctypes
import os
import platform
import re
from collections.abc import Iterator
from contextlib import suppress

from rackproof_agent import tools
from rackproof_agent.files import read_line, system_root
from rackproof_agent.tables import Fact

_DMI = {
    "bios.version": "bios_version",
    "system.manufacturer": "sys_vendor",
    "system.model": "product_name",
    "system.serial": "product_serial",
}
_SCHEDULERS = {
    "SLURM_JOB_ID": "slurm",
    "PBS_JOBID": "pbs",
    "LSB_JOBID": "lsf",
    "RACKPROOF_POD": "kubernetes",
}
_STORAGE = r"ext[34]|xfs|btrfs|zfs|nfs4?|lustre|gpfs|beegfs|wekafs|ceph|cifs"
#: Options that differ from node to node, or that name an account.
_PER_MOUNT = r"\w*addr=|\w*port=|user\w*=|name=|secret|pass"


def tenancy() -> str:
    marks = any((system_root() / path).exists() for path in (".dockerenv", "run/.containerenv"))
    variables = ("container", "KUBERNETES_SERVICE_HOST", "APPTAINER_NAME", "ENROOT_PID")
    groups = read_line(system_root() / "proc/1/cgroup") or ""
    if marks or any(map(os.environ.get, variables)) or re.search("docker|kubepods|lxc", groups):
        return "container"
    if tools.find("systemd-detect-virt"):
        if tools.ask("systemd-detect-virt --container").output.strip() not in (b"", b"none"):
            return "container"
        if answer := tools.ask("systemd-detect-virt --vm").output.strip():
            return "bare_metal" if answer == b"none" else "vm"
    if re.search(r"\bhypervisor\b", read_line(system_root() / "proc/cpuinfo") or ""):
        return "vm"
    # Only x86 flags its hypervisor.
    return "bare_metal" if platform.machine() == "x86_64" else "unknown"


def software() -> dict[str, str]:
    """Versions as the agent finds them. A container or virtual environment may bring others."""
    nvcc = re.search(rb"release ([\d.]+)", tools.ask("nvcc --version").output)
    found = {
        "kernel": platform.release(),
        "cuda": nvcc[1].decode() if nvcc else None,
        "rocm": read_line(system_root() / "opt/rocm/.info/version"),
    }
    return {name: version for name, version in found.items() if version}


def nccl_version() -> str | None:
    """Loads the library in a child, since it would stay in the agent's memory for good."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        with suppress(BaseException):
            code = ctypes.c_int()
            ctypes.CDLL("libnccl.so.2").ncclGetVersion(ctypes.byref(code))
            major, rest = divmod(code.value, 10_000 if code.value >= 10_000 else 1000)
            os.write(writing, f"{major}.{rest // 100}.{rest % 100}".encode())
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as answer:
        version = tools.within(20, lambda: os.read(answer.fileno(), 100).decode())
        if version is None:
            os.kill(child, 9)
    os.waitpid(child, 0)
    return version or None


def host_facts(*, with_dmi: bool) -> Iterator[Fact]:
    root, system = system_root(), system_root() / "sys"
    release = re.search(r'PRETTY_NAME="?([^"\n]+)', read_line(root / "etc/os-release") or "")
    memory = re.search(r"MemTotal: +(\d+)", read_line(root / "proc/meminfo") or "")
    governors = system.glob("devices/system/cpu/cpu*/cpufreq/scaling_governor")
    yield Fact("host.tenancy", tenancy())
    yield Fact("host.os_version", release[1] if release else None)
    yield Fact("memory.total", int(memory[1]) >> 10 if memory else None, "MiB")
    for governor in set(map(read_line, governors)) or {None}:
        yield Fact("cpu.governor", governor)
    for name, version in software().items():
        yield Fact(f"{'host.kernel_' if name == 'kernel' else name + '.'}version", version)
    for metric, name in _DMI.items() if with_dmi else ():
        yield Fact(metric, read_line(system / "class/dmi/id" / name))
    for line in (read_line(root / "proc/mounts") or "").splitlines():
        _, place, kind, options, *_ = line.split()
        if re.fullmatch(_STORAGE, kind) and not re.match(r"/etc/|/run/|.*/pods/", place):
            kept = (one for one in options.split(",") if not re.match(_PER_MOUNT, one))
            yield Fact("host.mount_options", f"{kind} {','.join(kept)}", labels={"mount": place})
    for variable, scheduler in _SCHEDULERS.items():
        if job := os.environ.get(variable):
            yield Fact("host.job_id", job, labels={"scheduler": scheduler})
