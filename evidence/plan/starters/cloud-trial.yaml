# A few hours on rented GPUs, with your own training job.
# Fill in each value that is left blank: from the specification, a reference server or a baseline
# run that both parties sign, never from an advertised peak. Check each command against the
# installed version of its tool.
version: 1
title: Cloud trial
system:
  nodes: {count: 1}
  gpus_per_node: 8
  boundary: Each whole node, with its CPUs, memory, PCIe, network cards and power supplies.

stages:
  inventory:
    purpose: Prove which machine is tested, before any load.
    command: rackproof-agent inventory
  health:
    purpose: The cards are sound before the work begins.
    command: dcgmi diag -r 1 -j
  training:
    purpose: Your own job, frozen, for long enough to settle.
    command: ./train.sh
    repeats: 3
    reruns: 1
    warm_up: 5 min
    duration: 35 min
    frozen: {precision: bf16}
  recovery:
    purpose: The job is interrupted and resumes from its checkpoint.
    command: ./interrupt-and-resume.sh

artifacts:
  - {id: dcgm, title: DCGM report, stage: health, owner: supplier, format: dcgmi-diag}
  - {id: log, title: Training log, stage: training, owner: customer, format: training-log}
  - {id: kernel, title: Kernel log, stage: training, owner: supplier, format: kernel-log}

requirements:
  - id: I-1
    title: Every card is of the ordered model
    stage: inventory
    metric: gpu.model
    each: gpu
    equals:
    source: specification
  - id: D-1
    title: The quick diagnostics pass
    stage: health
    metric: diag.status
    each: gpu
    equals: pass
    artifact: dcgm
    source: specification
  - id: T-1
    title: Throughput floor
    stage: training
    metric: train.throughput
    each: run
    statistic: median
    at_least:
    artifact: log
    source: specification
  - id: T-2
    title: The loss ends where the reference does
    stage: training
    metric: train.loss
    each: run
    statistic: last
    at_most:
    artifact: log
    source: specification
  - id: R-1
    title: Time from an interruption to useful work
    stage: recovery
    metric: mark.recovery_time
    each: run
    at_most:
    source: specification
  - id: X-1
    title: No driver errors
    stage: training
    metric: kernel.xid
    statistic: count
    at_most: 0
    artifact: kernel
    source: specification
  - id: X-2
    title: No card falls off the bus
    stage: training
    metric: kernel.gpu_lost
    statistic: count
    at_most: 0
    artifact: kernel
    source: specification
  - id: X-3
    title: No new uncorrected memory errors
    stage: training
    metric: ecc.uncorrected
    each: gpu
    statistic: increase
    at_most: 0
    source: specification
  - id: O-1
    title: Time to the first result
    stage: recovery
    metric: mark.time_to_first_result
    each: run
    informational: true
