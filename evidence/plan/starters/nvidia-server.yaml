# Servers with NVIDIA cards, each by itself.
# Fill in each value that is left blank: from the specification, a reference server or a baseline
# run that both parties sign, never from an advertised peak. Check each command against the
# installed version of its tool.
version: 1
title: Acceptance of an NVIDIA server
system:
  nodes: {count: 1}
  gpus_per_node: 8
  boundary: Each whole node, with its CPUs, memory, PCIe, network cards and power supplies.
room:
  Rack: Closed, with the lid on and the neighbouring units as in service

stages:
  inventory:
    purpose: Prove which machine is tested, before any load.
    command: rackproof-agent inventory
  diagnostics:
    purpose: The manufacturer's own checks of memory and PCIe.
    command: dcgmi diag -r 2 -j
  alone:
    purpose: Each card by itself, to find an outlier.
    # gpu-burn looks for its compare kernel in the working folder.
    command: cd "$(dirname "$(realpath "$(command -v gpu_burn)")")" && gpu_burn -tc -stts 5 300
    per: gpu
    warm_up: 1 min
    duration: 5 min
  load:
    purpose: All cards together from cold, until the chassis has settled.
    command: cd "$(dirname "$(realpath "$(command -v gpu_burn)")")" && gpu_burn -tc -stts 5 1800
    start: cold
    repeats: 2
    cool_down: 15 min
    warm_up: 5 min
    duration: 30 min
  hot:
    purpose: The same load again, with no pause.
    command: cd "$(dirname "$(realpath "$(command -v gpu_burn)")")" && gpu_burn -tc -stts 5 600
    start: hot
    duration: 10 min
  pairs:
    purpose: Bandwidth and latency of every directed pair.
    command: p2pBandwidthLatencyTest
  collective:
    purpose: All cards exchange data together.
    command: all_reduce_perf -b 8 -e 8G -f 2 -g 8 -n 50 -w 10

artifacts:
  - {id: dcgm, title: DCGM report, stage: diagnostics, owner: supplier, format: dcgmi-diag}
  - {id: burn, title: gpu-burn log, stage: [alone, load, hot], owner: supplier, format: gpu-burn}
  - {id: kernel, title: Kernel log, stage: [alone, load, hot], owner: supplier, format: kernel-log}
  - {id: p2p, title: Pair matrices, stage: pairs, owner: supplier, format: p2p-bandwidth-latency}
  - {id: nccl, title: NCCL log, stage: collective, owner: supplier, format: nccl-tests}

requirements:
  - id: I-1
    title: Every card is of the ordered model
    stage: inventory
    metric: gpu.model
    each: gpu
    equals:
    source: specification
  - id: I-2
    title: Every pair has the planned path
    stage: inventory
    metric: topology.path
    each: gpu_pair
    equals:
    source: specification
  - id: D-1
    title: Memory and PCIe diagnostics pass
    stage: diagnostics
    metric: diag.status
    where: {test: [memory, pcie]}
    each: gpu
    equals: pass
    artifact: dcgm
    source: specification
  - id: C-1
    title: Every card computes correctly
    stage: [alone, load, hot]
    metric: burn.status
    each: gpu
    equals: pass
    artifact: burn
    source: specification
  - id: C-2
    title: Every card sustains its rate
    stage: [alone, load, hot]
    metric: burn.rate
    each: gpu
    statistic: median
    setup: {library: cuBLAS on tensor cores, sparsity: none}
    at_least:
    artifact: burn
    source: specification
  - id: H-1
    title: No hardware slowdown or Power Brake
    stage: [load, hot]
    metric: gpu.clock_event
    where: {reason: [hw_slowdown, hw_thermal, hw_power_brake]}
    each: gpu
    equals: "false"
    source: specification
  - id: V-1
    title: No other process uses a card
    stage: load
    metric: idle.gpu_processes
    each: gpu
    at_most: 0
    source: specification
  - id: V-2
    title: All cards are loaded at the same time
    stage: load
    metric: validity.concurrent_load
    at_least:
    source: specification
  - id: V-3
    title: Temperature and clock stay level
    stage: load
    metric: validity.plateau
    each: gpu
    at_least:
    source: specification
  - id: V-4
    title: Every card has its full PCIe width under load
    stage: load
    metric: validity.pcie_width
    each: gpu
    at_least:
    source: specification
  - id: X-1
    title: No driver errors
    stage: [alone, load, hot]
    metric: kernel.xid
    statistic: count
    at_most: 0
    artifact: kernel
    source: specification
  - id: X-2
    title: No card falls off the bus
    stage: [alone, load, hot]
    metric: kernel.gpu_lost
    statistic: count
    at_most: 0
    artifact: kernel
    source: specification
  - id: X-3
    title: No new uncorrected memory errors
    stage: [alone, load, hot]
    metric: ecc.uncorrected
    each: gpu
    statistic: increase
    at_most: 0
    source: specification
  - id: L-1
    title: Bandwidth of every pair
    stage: pairs
    metric: p2p.bandwidth
    where: {direction: unidirectional, peer_access: enabled}
    each: gpu_pair
    at_least:
    artifact: p2p
    source: specification
  - id: L-2
    title: All-reduce of large messages
    stage: collective
    metric: nccl.busbw
    where: {size: 8 GiB}
    at_least:
    artifact: nccl
    source: specification
  - id: L-3
    title: All-reduce gives the right values
    stage: collective
    metric: nccl.wrong
    at_most: 0
    artifact: nccl
    source: specification
  - id: O-1
    title: Peak temperature
    stage: [load, hot]
    metric: gpu.temperature
    each: gpu
    statistic: max
    informational: true
