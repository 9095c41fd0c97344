"""For every requirement of two profiles, a planted fault that it must find and name."""

import pytest

from evidence.measuring.figures import part_words
from tests.cluster.test_profiles import plan_of

XID = "NVRM: Xid (PCI:0000:{}:00): {}, pid=4100, name=gpu_burn"
SXID = "nvidia-nvswitch1: SXid (PCI:0000:c4:00.0): {}, Link 12"
AMDGPU = "amdgpu 0000:{}:00.0: amdgpu: {}"
EDAC = "EDAC MC1: 1 {} memory read error on CPU_SrcID#0_{} (channel:1 slot:0)"


def logged(*messages, log="kernel log"):
    return {"later": {log: list(messages)}}


#: Each requirement's fault, on node n2, and the words that name its part.
#: What stands under `later` sets in during a test.
OF_ANY_SERVER = {
    "I-2": ({"vbios 1": "96.00.00.00.09"}, "card 1"),
    "I-3": ({"power limit 2": 500}, "card 2"),
    "I-4": ({"driver": "535.104.05"}, "535.104.05"),
    "I-5": ({"bios": "1.9a"}, "1.9a"),
    "I-6": ({"bmc": "23.09"}, "23.09"),
    "C-1": ({"wrong 4": 7}, "card 4"),
    "C-2": ({"compute 5": 0.8}, "card 5"),
    "V-2": ({"utilization 6": 0}, "n2"),
    "B-1": ({"width 2": 8}, "card 2"),
    "B-2": ({"generation 7": 3}, "card 7"),
    "B-3": ({"host copy 4": 0.5}, "card 4"),
    "R-1": ({"within": 0.9}, "n2"),
    "R-2": ({"wrong within": 3}, "n2"),
    "M-1": ({"without DIMM_C1": True}, "n2"),
    "M-2": ({"speed DIMM_E1": 3200}, "DIMM_E1"),
    "M-3": ({"stream": 0.8}, "n2"),
    "M-4": ({"stream wrong": True}, "n2"),
    "S-1": ({"failing nvme1n1": True}, "nvme1n1"),
    "S-2": ({"media errors nvme0n1": 4}, "nvme0n1"),
    "S-3": ({"without nvme2n1": True}, "n2"),
    "S-4": ({"read nvme0n1": 0.5}, "nvme0n1"),
    "S-5": ({"unreadable nvme1n1": 5}, "nvme1n1"),
    "P-1": ({"supply 2": "Presence detected, Power Supply AC lost"}, "PS2"),
    "P-2": ({"supply 5": ""}, "n2"),
    "P-3": ({"sensor FAN1": "lcr"}, "FAN1"),
    "P-4": ({"sensor FAN1": "lcr"}, "FAN1"),
    "F-1": ({"down mlx5_6": True}, "n2"),
    "F-2": ({"gbits mlx5_1": 200}, "n2"),
    "F-3": ({"down mlx5_6": True}, "mlx5_6"),
    "F-4": ({"gbits mlx5_1": 200}, "mlx5_1"),
    "F-5": ({"firmware mlx5_3": "28.39.1002"}, "mlx5_3"),
    "F-6": ({"leaf mlx5_4": 5}, "leaf-5"),
    "F-7": ({"during ib_write_bw": {"port_rcv_errors mlx5_7": 40}}, "mlx5_7"),
    "F-8": ({"rdma mlx5_0": 0.9}, "mlx5_0"),
    "F-9": ({"down mlx5_6": True}, "n2"),
    "R-3": ({"across": 0.5}, "n2"),
    "R-4": ({"wrong across": 2}, "n2"),
    "R-5": ({"wrong across": 2}, "n2"),
    "X-5": ({"later": {"uncorrected 3": 1}}, "card 3"),
    "K-1": (
        logged("pcieport 0000:15:01.0: PCIe Bus Error: severity=Uncorrected (Fatal), type=x"),
        "0000:15:01.0",
    ),
    "K-2": (
        logged("mce: [Hardware Error]: CPU 9: Machine Check: 5 Bank 1: bd80000000100134"),
        "CPU 9",
    ),
    "K-3": (logged(EDAC.format("UE", "Chan#1_DIMM#0")), "Chan#1_DIMM#0"),
    "K-4": (logged(EDAC.format("CE", "Chan#2_DIMM#1")), "Chan#2_DIMM#1"),
    "K-5": (logged("nvme nvme1: controller is down; will reset: CSTS=0xffffffff"), "nvme1"),
    "K-6": (logged("Power Supply PSU4 | Failure detected", log="bmc log"), "PSU4"),
    "K-7": (logged("Memory DIMM_B1 | Correctable ECC", log="bmc log"), "DIMM_B1"),
    "K-8": (logged("mlx5_core 0000:3a:00.0: device's health compromised"), "0000:3a:00.0"),
    "K-9": (logged("pcieport 0000:16:01.0: PCIe Bus Error: severity=Corrected"), "0000:16:01.0"),
}
OF_NVIDIA = {
    "I-1": ({"model 7": "NVIDIA H100 PCIe"}, "card 7"),
    "G-1": ({"ecc 0": "Disabled"}, "card 0"),
    "G-2": ({"remap failed 5": "Yes"}, "card 5"),
    "G-3": ({"remap pending 6": "Yes"}, "card 6"),
    "G-4": ({"sram 1": "Yes"}, "card 1"),
    "D-1": ({"diag memory 2": "Fail"}, "card 2"),
    "D-2": ({"diag targeted_power 6": "Fail"}, "card 6"),
    "C-3": ({"nvml": ["hot"]}, "card 3"),
    "C-4": ({"used 0": 20000}, "card 0"),
    "V-1": ({"nvml": ["busy"]}, "card 1"),
    "L-1": ({"nvlink 4 11": "<inactive>"}, "card 4, link 11"),
    "L-2": ({"path 4 5": "NV17"}, "card 4 → card 5"),
    "L-3": ({"nvlink 2 3": "13.281 GB/s"}, "card 2, link 3"),
    "L-4": ({"peer copy 1 6": 0.6}, "card 1"),
    "L-5": ({"during nvbandwidth": {"nvlink errors 7 9": 2}}, "card 7"),
    "L-6": ({"fabric 5": "Insufficient Resources"}, "card 5"),
    "X-1": (logged(XID.format("1d", 48)), "Xid 48 on card 5"),
    "X-2": (logged(XID.format("19", 31)), "Xid 31 on card 1"),
    "X-3": (logged(SXID.format(20034)), "0000:c4:00.0"),
    "X-4": (logged(SXID.format(22013)), "0000:c4:00.0"),
    "X-6": (logged("NVRM: GPU 0000:1e:00.0: GPU has fallen off the bus."), "card 6"),
}
OF_AMD = {
    "I-1": ({"model 7": "0x74a2"}, "card 7"),
    "D-1": ({"bad memory 2": True}, "pattern 2"),
    "C-3": ({"gemm 4000 0": 0.9}, "card 0"),
    "C-4": ({"gemm 1024 3": 0.7}, "card 3"),
    **{
        f"G-{number}": ({f"{kernel} {number}": 0.9}, f"card {number}")
        for number, kernel in enumerate(("Copy", "Mul", "Add", "Triad", "Dot"), 1)
    },
    "V-1": ({"busy 1": True}, "card 1"),
    "L-1": ({"path 4 5": "PCIE"}, "card 4 → card 5"),
    "L-2": ({"peer copy 0 7": 0.3}, "card 0 → card 7"),
    "L-3": ({"one way": 0.7}, "n2"),
    "L-4": ({"both ways": 0.9}, "n2"),
    "L-5": ({"all at once": 0.85}, "n2"),
    "L-6": ({"during TransferBench": {"xgmi errors 6": 1}}, "card 6"),
    "M-5": ({"memory": 2**30}, "n2"),
    "X-1": (
        logged(AMDGPU.format("1d", "2 uncorrectable hardware errors detected in umc block")),
        "card 5",
    ),
    "X-2": (
        logged(AMDGPU.format("19", "1 correctable hardware errors detected in umc block")),
        "card 1",
    ),
    "X-6": (logged(AMDGPU.format("1e", "device lost from bus!")), "card 6"),
}


def together(faults):
    merged = {}
    for key, value in (item for fault in faults for item in fault.items()):
        if isinstance(value, dict):
            merged[key] = together([merged.get(key, {}), value])
        else:
            merged[key] = merged.get(key, []) + value if isinstance(value, list) else value
    return merged


@pytest.mark.parametrize(
    ("hardware", "fabric", "link_layer", "load", "own"),
    [
        ("hgx-h100", "infiniband", "InfiniBand", "gpu_burn", OF_NVIDIA),
        ("mi300x", "roce", "Ethernet", "rvs", OF_AMD),
    ],
    ids=["hgx-h100", "mi300x"],
)
def test_each_requirement_finds_its_fault(new_cluster, hardware, fabric, link_layer, load, own):
    planted, plan = OF_ANY_SERVER | own, plan_of(hardware, "n[1-4]", fabric)
    faults = together(fault for fault, _ in planted.values())
    faults[f"during {load}"] = faults.pop("later")
    cluster = new_cluster(hardware, link_layer, {"n1": {}, "n2": faults, "n3": {}, "n4": {}})

    cluster.run(plan)

    evaluation = cluster.check(plan)
    rules = {rule.id: rule for rule in plan.requirements if not rule.informational}
    assert rules.keys() == planted.keys()
    missed = {}
    for result in (one for one in evaluation.requirements if one.id in rules):
        only_warns = "warning" in result.title
        rows = result.warned if only_warns else result.failed
        said = [
            f"{row.subject}, {part_words(row.labels.items())}: {row.value} {row.detail}"
            for row in rows
        ]
        is_found = result.verdict == "fail" or (only_warns and rows and not result.failed)
        is_named = any(planted[result.id][1] in words for words in said)
        if not (is_found and is_named and all("n2" in row.nodes for row in rows)):
            missed[result.id] = result.verdict, said[:3]
    assert missed == {}
