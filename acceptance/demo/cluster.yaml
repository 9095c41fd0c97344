version: 1
title: Weekly checks of a simulated cluster
system:
  nodes: "node-[01-32]"
  gpus_per_node: 4
  racks: {A: "node-[01-08]", B: "node-[09-16]", C: "node-[17-24]", D: "node-[25-32]"}
stages:
  load:
    purpose: Every card under load
    command: gpu_burn -tc 600
    duration: 10 min
    frozen: {gpu_burn.revision: simulated, gpu_burn.sha256: simulated}
  fabric: {purpose: Within and between racks, command: ib-pairs.sh, takes: 15 min,
           layer: platform}
schedules:
  - {id: weekly checks, stage: all, every: 7 d}
requirements:
  - {id: C-1, title: Compute rate of each card, stage: load, metric: burn.rate, each: gpu,
     statistic: median, at_least: 270 TFLOP/s, source: specification}
  - {id: C-2, title: No wrong results, stage: load, metric: burn.errors, each: gpu,
     at_most: 0, source: specification}
  - {id: F-1, title: RDMA bandwidth, stage: fabric, metric: rdma.bandwidth, each: node_pair,
     by: rail, at_least: 180 Gb/s, source: specification}
