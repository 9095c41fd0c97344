# Does evaluation on the same machines slow training down?
# Fill in each value that is left blank: from the specification, a reference server or a baseline
# run that both parties sign, never from an advertised peak. Check each command against the
# installed version of its tool.
version: 1
title: Evaluation interference
system:
  nodes: {count: 1}
  gpus_per_node: 8
  boundary: Each whole node, with its CPUs, memory, PCIe, network cards and power supplies.

stages:
  clean:
    purpose: Training with nothing beside it.
    command: ./train.sh
    warm_up: 20 steps
  shared:
    purpose: The same training while the evaluation runs.
    command: ./train-with-evaluation.sh
    warm_up: 20 steps

artifacts:
  - {id: log, title: Training log, stage: all, owner: customer, format: training-log}

analyses:
  - kind: interference
    stage: shared
    clean: clean
    steps_per_night:
    # The team's own margin. Add suite_time, eval_window, pool_gpus, pause and reload to have
    # a separate pool and a separate window costed.
    margin:

requirements:
  - id: E-1
    title: Evaluation slows a step by no more than agreed
    stage: shared
    metric: interference.slowdown
    each: run
    at_most:
    source: specification
  - id: E-2
    title: Time added to a night
    stage: shared
    metric: interference.added_time
    each: run
    informational: true
  - id: E-3
    title: GPU time lost in a night
    stage: shared
    metric: interference.gpu_hours
    each: run
    informational: true
