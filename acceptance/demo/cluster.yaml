version: 1
title: A simulated cluster
system:
  nodes: "node-[01-64]"
  gpus_per_node: 2
  partitions: {air-cooled: "node-[01-32]", liquid-cooled: "node-[33-64]"}
  racks: {A: "node-[01-16]", B: "node-[17-32]", C: "node-[33-48]", D: "node-[49-64]"}
stages:
  smoke: {purpose: Host memory, command: stream, duration: 2 min}
  load: {purpose: Every card under load, command: gpu_burn -tc 600, duration: 10 min}
  fabric: {purpose: Within and between racks, command: ib-pairs.sh, duration: 15 min}
  training: {purpose: The real job on every node, command: train.sh, duration: 15 min}
schedules:
  - {id: smoke, stage: smoke, every: 3 d}
  - {id: deep, stage: [load, fabric, training], every: 14 d}
  - {id: after a change, stage: all, after: change, within: 7 d}
requirements:
  - {id: M-1, title: Host memory bandwidth, stage: smoke, metric: stream.bandwidth,
     relative_to: baseline, at_least: 93 %, source: signed_baseline}
  - {id: C-1, title: Compute rate of each card, stage: load, metric: burn.rate, each: gpu,
     statistic: median, relative_to: baseline, at_least: 95 %, source: signed_baseline}
  - {id: F-1, title: RDMA bandwidth, stage: fabric, metric: rdma.bandwidth, each: node_pair,
     by: rail, at_least: 180 Gb/s, source: specification}
  - {id: P-1, title: Checkpoint pause, stage: training, metric: checkpoint.pause, each: run,
     at_most: 60 s, source: specification}
  - {id: W-1, title: Training throughput, stage: training, metric: train.throughput, each: run,
     at_least: 390000 tokens/s, source: specification}
  - {id: W-2, title: Time to the target quality, stage: training, metric: mlperf.run_time,
     each: run, at_most: 230 min, source: specification}
