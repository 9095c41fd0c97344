# A few hours on rented GPUs, with your own training job.
# Fill in each value that is left blank: from the specification, a reference server or a baseline
# run that both parties sign, never from an advertised peak. Check each command against the
# installed version of its tool.
version: 1
title: Cloud trial
time_box: 4 h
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
    # Also freeze: image (with its digest), revision, dataset, batch, sequence and libraries.
    frozen: {precision: bf16}
  recovery:
    purpose: The job is interrupted and resumes from its checkpoint.
    command: ./interrupt-and-resume.sh
    disruptive: true
  health afterwards:
    purpose: The cards are still sound.
    command: dcgmi diag -r 1 -j

artifacts:
  - {id: dcgm, title: DCGM report, stage: [health, health afterwards], owner: supplier, format: dcgmi-diag}
  - {id: log, title: Training log, stage: training, owner: customer, format: training-log}
  - {id: kernel, title: Kernel log, stage: training, owner: supplier, format: kernel-log}

analyses:
  - {kind: throughput, stage: training, window: 1 min}
  - {kind: first_result, stage: training}
  - {kind: sustained, stage: training}
  - {kind: recovery, stage: recovery}
  - kind: cost
    stage: training
    currency: USD
    per_gpu_hour:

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
    stage: [health, health afterwards]
    metric: diag.status
    each: gpu
    equals: pass
    artifact: dcgm
    source: specification
  - id: T-1
    title: Throughput in the slowest window
    stage: training
    metric: throughput.lowest_window
    each: run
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
    metric: recovery.time
    each: run
    at_most:
    source: specification
  - id: R-2
    title: The step, the optimizer and the data position come back
    stage: recovery
    metric: recovery.mismatches
    each: run
    at_most: 0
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
  - id: F-1
    title: From 0 to 5, how much of our tooling works unchanged?
    metric: attested
    informational: true
  - id: F-2
    title: From 0 to 5, how well do the docs answer our questions?
    metric: attested
    informational: true
  - id: F-3
    title: From 0 to 5, how standard are its interfaces?
    metric: attested
    informational: true
  - id: F-4
    title: From 0 to 5, how well does it fit our model registry and pipelines?
    metric: attested
    informational: true
