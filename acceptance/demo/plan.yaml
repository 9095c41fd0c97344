# A simulated example. Its thresholds are invented; yours come from your own specification.
version: 1
title: Acceptance of 8-GPU servers
system:
  nodes: [$node]
  gpus_per_node: 8
  description: 8 × NVIDIA H100 SXM with NVSwitch, in a closed rack

room:
  Inlet air: 22 to 24 °C, as the simulation assumes
  Rack: Doors closed, with blanking panels

certificate:
  order_number: EXAMPLE-0412
  contract_number: EXAMPLE-7
  warranty_start: on acceptance
  payment_milestone: The remaining 40 %, due within 30 days

stages:
  inventory:
    purpose: Prove which machine is tested, before any load.
    command: nvidia-smi -L; nvidia-smi topo -m
  diagnostics:
    purpose: The manufacturer's own checks of memory and PCIe.
    command: dcgmi diag -r 2
  load:
    purpose: All cards at full load together, for long enough to heat the chassis.
    command: gpu_burn -tc 1800
    warm_up: 5 min
    duration: 30 min
    reruns: 1
  links:
    purpose: Bandwidth of every directed pair of cards, then of all of them together.
    command: p2pBandwidthLatencyTest; all_reduce_perf -b 1M -e 8G -f 2 -g 8

artifacts:
  - {id: cards, title: List of cards, stage: inventory, owner: supplier, format: nvidia-smi-list, due: $due}
  - {id: topology, title: Topology matrix, stage: inventory, owner: supplier, format: nvidia-smi-topo, due: $due}
  - {id: dcgm, title: DCGM report, stage: diagnostics, owner: supplier, format: dcgmi-diag, due: $due}
  - {id: burn, title: gpu-burn log, stage: load, owner: supplier, format: gpu-burn, due: $due}
  - {id: telemetry, title: Telemetry, stage: load, owner: supplier, format: nvidia-smi-csv, due: $due}
  - {id: kernel, title: Kernel log, stage: load, owner: supplier, format: kernel-log, due: $due}
  - {id: p2p, title: Pair matrix, stage: links, owner: supplier, format: p2p-bandwidth-latency, due: $due}
  - {id: nccl, title: NCCL log, stage: links, owner: supplier, format: nccl-tests, due: $due}

requirements:
  - id: I-1
    title: Eight cards of the ordered model
    stage: inventory
    method: nvidia-smi -L
    artifact: cards
    metric: gpu.model
    each: gpu
    equals: NVIDIA H100 80GB HBM3
    source: specification
    source_note: Order, line 1
  - id: I-2
    title: Every pair of cards is joined by NVLink
    stage: inventory
    method: nvidia-smi topo -m
    artifact: topology
    metric: topology.path
    each: gpu_pair
    equals: NV18
    source: specification
    source_note: Clause 3.2
  - id: D-1
    title: Memory and PCIe diagnostics pass
    stage: diagnostics
    method: DCGM medium suite
    artifact: dcgm
    metric: diag.status
    where: {test: [memory, pcie]}
    each: gpu
    equals: pass
    source: specification
    source_note: Clause 5.1
  - id: C-1
    title: Each card sustains its compute rate
    stage: load
    method: gpu-burn on tensor cores
    artifact: burn
    metric: burn.rate
    each: gpu
    statistic: median
    at_least: 320 TFLOP/s
    spread: {between: gpus, at_most: 4 %}
    source: reference_server
  - id: C-2
    title: No card computes a wrong result
    stage: load
    method: gpu-burn's comparison of results
    artifact: burn
    metric: burn.errors
    each: gpu
    statistic: max
    at_most: 0
    source: specification
    source_note: Clause 5.2
  - id: H-1
    title: Clocks hold once the server is hot
    stage: load
    method: nvidia-smi every 5 seconds
    artifact: telemetry
    metric: gpu.sm_clock
    each: gpu
    statistic: min
    at_least: 1650 MHz
    source: reference_server
  - id: H-2
    title: No card overheats
    stage: load
    method: nvidia-smi every 5 seconds
    artifact: telemetry
    metric: gpu.temperature
    each: gpu
    statistic: max
    at_most: 85 °C
    source: specification
    source_note: Clause 4.4
  - id: X-1
    title: No driver errors under load
    stage: load
    method: Kernel log before and after
    artifact: kernel
    metric: kernel.xid
    statistic: count
    at_most: 0
    source: specification
    source_note: Clause 5.3
  - id: X-2
    title: No card falls off the bus
    stage: load
    method: Kernel log before and after
    artifact: kernel
    metric: kernel.gpu_lost
    statistic: count
    at_most: 0
    source: specification
    source_note: Clause 5.3
  - id: L-1
    title: Bandwidth of every pair of cards
    stage: links
    method: p2pBandwidthLatencyTest
    artifact: p2p
    metric: p2p.bandwidth
    where: {peer_access: enabled, direction: unidirectional}
    each: gpu_pair
    at_least: 350 GB/s
    source: reference_server
  - id: L-2
    title: All-reduce across all cards
    stage: links
    method: nccl-tests
    artifact: nccl
    metric: nccl.busbw
    where: {size: 8 GiB}
    at_least: 450 GB/s
    source: reference_server
  - id: L-3
    title: All-reduce gives the right sums
    stage: links
    method: nccl-tests
    artifact: nccl
    metric: nccl.wrong
    statistic: max
    at_most: 0
    source: specification
    source_note: Clause 5.2
  - id: O-1
    title: Power drawn by a card
    stage: load
    method: nvidia-smi every 5 seconds
    artifact: telemetry
    metric: gpu.power
    each: gpu
    statistic: median
    informational: true
