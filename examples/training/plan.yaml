version: 1
title: A small training job
time_box: 10 min
system: {nodes: {count: 1}, gpus_per_node: 0}

stages:
  reference:
    purpose: The job, undisturbed.
    warm_up: 20 steps
  recovery:
    purpose: The job is killed, and resumes from its checkpoint.
    disruptive: true

analyses:
  - {kind: throughput, stage: reference, window: 30 steps}
  - {kind: correctness, stage: recovery, against: reference}
  - {kind: recovery, stage: recovery}

# The thresholds are this example's own, and low enough for any machine.
requirements:
  - {id: T-1, title: Even the slowest window is fast enough, stage: reference,
     metric: throughput.lowest_window, at_least: 200 samples/s, source: specification}
  - {id: T-2, title: It learns, stage: reference,
     metric: train.loss, statistic: last, at_most: 0.05, source: specification}
  - {id: C-1, title: The resumed job follows the undisturbed one, stage: recovery,
     metric: correctness.loss_deviation, at_most: 0.001 %, source: specification}
  - {id: R-1, title: Useful work resumes in time, stage: recovery,
     metric: recovery.time, at_most: 60 s, source: specification}
  - {id: R-2, title: "Step, optimizer and data position come back", stage: recovery,
     metric: recovery.mismatches, at_most: 0, source: specification}
  - {id: R-3, title: The loss comes back, stage: recovery,
     metric: recovery.loss_change, at_most: 0 %, source: specification}
  - {id: O-1, title: Time spent waiting for data, stage: reference,
     metric: throughput.loader_share, informational: true}
