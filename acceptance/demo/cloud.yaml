version: 1
title: A simulated cloud trial
time_box: 4 h
system: {nodes: {count: 1}, gpus_per_node: 8}
stages:
  one GPU: {purpose: The base for scaling, gpus_per_node: 1, duration: 10 min}
  training:
    purpose: The real job
    repeats: 3
    warm_up: 5 min
    duration: 35 min
    frozen: {precision: bf16, batch: 512, sequence: 4096}
    substitutions: {precision: fp16}
  serving: {purpose: A sweep over concurrency, repeats: 2, duration: 10 min}
analyses:
  - {kind: throughput, stage: training, window: 2 min}
  - {kind: mfu, stage: training, parameters: 7.0e+9, peak_per_gpu: 989 TFLOP/s, precision: bf16,
     peak_source: The maker's data sheet}
  - {kind: scaling, stage: training, base: one GPU, mode: weak}
  - {kind: first_result, stage: training}
  - {kind: sustained, stage: training}
  - {kind: inference, stage: serving, latency: ttft, target: 450 ms}
  - {kind: cost, stage: training, currency: USD, per_gpu_hour: 2.90, committed_per_gpu_hour: 2.10,
     storage_per_month: 400}
requirements:
  - {id: T-1, title: Throughput in the slowest window, stage: training, each: run,
     metric: throughput.lowest_window, at_least: 70000 tokens/s, source: specification}
  - {id: S-1, title: Scaling to eight GPUs, stage: training, each: run,
     metric: scaling.efficiency, at_least: 90 %, source: specification}
  - {id: I-1, title: Requests served in time, stage: serving, each: run,
     metric: inference.throughput_at_target, at_least: 5 req/s, source: specification}
  - {id: I-2, title: p99 time to the first token at 32 users, stage: serving, each: run,
     metric: serve.latency, where: {percentile: 99, concurrency: 32}, informational: true}
  - {id: O-1, title: "From 0 to 5, how well does our tooling work there?", metric: attested,
     at_least: 3, source: specification}
