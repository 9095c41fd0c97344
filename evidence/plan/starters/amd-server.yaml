# Servers with AMD cards, each by itself.
# Fill in each value that is left blank: from the specification, a reference server or a baseline
# run that both parties sign, never from an advertised peak. Check each command against the
# installed version of its tool.
version: 1
title: Acceptance of an AMD server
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
  memory:
    purpose: Memory bandwidth of each card, with its results checked.
    command: hip-stream --numtimes 1000
    per: gpu
    repeats: 3
  load:
    purpose: All cards together, until the chassis has settled.
    command: timeout --foreground 1800 all_reduce_perf -b 8G -e 8G -g 8 -n 1000000
    warm_up: 5 min
    duration: 30 min
    ok_exit_codes: [124]
  collective:
    purpose: All cards exchange data together, with RCCL.
    command: all_reduce_perf -b 8 -e 8G -f 2 -g 8 -n 50 -w 10

artifacts:
  - {id: stream, title: BabelStream log, stage: memory, owner: supplier, format: babelstream}
  - {id: kernel, title: Kernel log, stage: load, owner: supplier, format: kernel-log}
  - {id: rccl, title: RCCL log, stage: collective, owner: supplier, format: nccl-tests}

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
  - id: M-1
    title: Memory bandwidth of every card
    stage: memory
    metric: stream.bandwidth
    where: {kernel: triad}
    each: gpu
    at_least:
    artifact: stream
    source: specification
  - id: H-1
    title: No card overheats
    stage: load
    metric: gpu.temperature
    each: gpu
    statistic: max
    at_most:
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
    stage: load
    metric: kernel.amdgpu
    statistic: count
    at_most: 0
    artifact: kernel
    source: specification
  - id: X-2
    title: No card falls off the bus
    stage: load
    metric: kernel.gpu_lost
    statistic: count
    at_most: 0
    artifact: kernel
    source: specification
  - id: X-3
    title: No new uncorrected memory errors
    stage: load
    metric: ecc.uncorrected
    each: gpu
    statistic: increase
    at_most: 0
    source: specification
  - id: L-1
    title: All-reduce of large messages
    stage: collective
    metric: nccl.busbw
    where: {size: 8 GiB}
    at_least:
    artifact: rccl
    source: specification
  - id: L-2
    title: All-reduce gives the right values
    stage: collective
    metric: nccl.wrong
    at_most: 0
    artifact: rccl
    source: specification
