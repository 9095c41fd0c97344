# Change this example to fit the delivery. Take every threshold from the specification,
# a reference server or a signed baseline, never from an advertised peak.
version: 1
title: Acceptance of one GPU server
system:
  nodes: [gpu-01]
  gpus_per_node: 8

stages:
  diagnostics:
    purpose: The manufacturer's own checks of memory and PCIe.
    command: dcgmi diag -r 2 -j
  load:
    purpose: All cards at full load together.
    command: gpu_burn 1800
    warm_up: 5 min
    duration: 30 min

artifacts:
  - {id: dcgm, title: DCGM report, stage: diagnostics, owner: supplier, format: dcgmi-diag}
  - {id: burn, title: gpu-burn log, stage: load, owner: supplier, format: gpu-burn}
  - {id: kernel, title: Kernel log, stage: load, owner: supplier, format: kernel-log}

requirements:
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
  - id: C-1
    title: Every card computes correctly under load
    stage: load
    method: gpu-burn compares its own results
    artifact: burn
    metric: burn.status
    each: gpu
    equals: pass
    source: specification
  - id: C-2
    title: Compute rate of each card
    stage: load
    method: gpu-burn
    artifact: burn
    metric: burn.rate
    each: gpu
    statistic: median
    # To make it mandatory, replace the next line by at_least and source.
    informational: true
  - id: X-1
    title: No driver errors under load
    stage: load
    method: Kernel log
    artifact: kernel
    metric: kernel.xid
    statistic: count
    at_most: 0
    source: specification
  - id: X-2
    title: No card falls off the bus
    stage: load
    method: Kernel log
    artifact: kernel
    metric: kernel.gpu_lost
    statistic: count
    at_most: 0
    source: specification
