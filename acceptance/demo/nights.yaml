version: 1
title: A simulated study of evaluation interference
system: {nodes: train-1, gpus_per_node: 8}
stages:
  clean: {purpose: Training alone, warm_up: 20 steps}
  shared: {purpose: Training beside the nightly evaluation, warm_up: 20 steps}
analyses:
  - {kind: interference, stage: shared, clean: clean, steps_per_night: 12000, checkpoint: 30 min,
     contention: 10 min, margin: 5 %, suite_time: 40 min, eval_window: 2 h, eval_memory: 200 GiB,
     pool_gpus: 4, pause: 3 min, reload: 6 min}
requirements:
  - {id: E-1, title: Evaluation slows a step by no more than the margin, stage: shared, each: run,
     metric: interference.slowdown, at_most: 5 %, source: specification}
