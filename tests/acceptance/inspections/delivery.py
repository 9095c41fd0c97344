"""A small synthetic delivery: three servers, of which gpu-02 has a memory fault."""

import io
import zipfile

from acceptance.inspections import services
from acceptance.inspections.models import Inspection
from acceptance.jobs import services as jobs
from tests.acceptance.parties import stored

XID = (
    "NVRM: Xid (PCI:0000:19:00): 48, pid='<unknown>', name=<unknown>, An uncorrectable double bit "
    "error (DBE) has been detected on GPU in the framebuffer at partition 3, subpartition 1."
)
NODES = ("gpu-01", "gpu-02", "gpu-03")


def kernel_log(number, *last):
    lines = ["Linux version 6.8.0-49-generic (buildd@builder) (gcc 13.2.0) #49-Ubuntu SMP"]
    lines += [f"pci 0000:{bus:02x}:00.0: [10de:2330] type 00 class 0x030200" for bus in range(30)]
    return "".join(
        f"[{second:5}.{number:06}] {line}\n" for second, line in enumerate([*lines, *last])
    )


def cards(number):
    columns = "timestamp, index, name, serial, uuid, pci.bus_id, driver_version, temperature.gpu\n"
    return columns + "".join(
        f"2026/03/02 10:00:0{number}.000, {gpu}, NVIDIA H100 80GB HBM3, 16500000000{number}{gpu}, "
        f"GPU-0000000{number}-0000-4000-8000-00000000000{gpu}, "
        f"00000000:{bus}:00.0, 550.54.15, 4{gpu}\n"
        for gpu, bus in enumerate(("19", "3B"))
    )


def files():
    found = {}
    for number, node in enumerate(NODES, 1):
        found[f"{node}/dmesg.txt"] = kernel_log(number, *[XID] * (node == "gpu-02"))
        found[f"{node}/nvidia-smi.csv"] = cards(number)
    return found


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name, (2026, 3, 2, 10, 5, 0)), text)
    return packed.getvalue()


def inspected(member, more={}):  # noqa: B006
    inspection, _ = services.start(member, stored({"delivery.zip": zipped(files() | more)}))
    jobs.run_due()
    return Inspection.objects.get(id=inspection.id)
