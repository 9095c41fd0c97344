# Scheduled checks against accepted results. Keep the accepted plan's stage names and commands.
# Fill in each value that is left blank: from the specification, a reference server or a baseline
# run that both parties sign, never from an advertised peak. Check each command against the
# installed version of its tool.
version: 1
title: Recurring checks
system:
  nodes: {count: 1}
  gpus_per_node: 8
  boundary: Each whole node, with its CPUs, memory, PCIe, network cards and power supplies.

stages:
  inventory:
    purpose: Prove which machine is tested, before any load.
    command: rackproof-agent inventory
  load:
    purpose: The accepted load, again.
    # gpu-burn looks for its compare kernel in the working folder.
    command: cd "$(dirname "$(realpath "$(command -v gpu_burn)")")" && gpu_burn -tc -stts 5 1800
    warm_up: 5 min
    duration: 30 min
    # Pins the build, so that a new one is not taken for drift.
    frozen:
      gpu_burn.sha256:
      gpu_burn.revision:
  collective:
    purpose: The accepted collective, again.
    command: all_reduce_perf -b 8 -e 8G -f 2 -g 8 -n 50 -w 10

schedules:
  - {id: daily, stage: [inventory, collective], every: 1 d}
  - {id: fortnightly, stage: load, every: 14 d}
  - {id: after a change, stage: all, after: change, within: 3 d}

artifacts:
  - {id: burn, title: gpu-burn log, stage: load, owner: customer, format: gpu-burn}
  - {id: kernel, title: Kernel log, stage: load, owner: customer, format: kernel-log}
  - {id: nccl, title: NCCL log, stage: collective, owner: customer, format: nccl-tests}

requirements:
  - id: C-1
    title: Every card computes correctly
    stage: load
    metric: burn.status
    each: gpu
    equals: pass
    artifact: burn
    source: specification
  - id: C-2
    title: Every card is as fast as when it was accepted
    stage: load
    metric: burn.rate
    each: gpu
    statistic: median
    relative_to: baseline
    at_least:
    source: signed_baseline
    artifact: burn
  - id: X-1
    title: No driver errors
    stage: load
    metric: kernel.xid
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
    title: All-reduce is as fast as when it was accepted
    stage: collective
    metric: nccl.busbw
    statistic: max
    relative_to: baseline
    at_least:
    source: signed_baseline
    artifact: nccl
  - id: L-2
    title: All-reduce gives the right values
    stage: collective
    metric: nccl.wrong
    at_most: 0
    artifact: nccl
    source: specification
