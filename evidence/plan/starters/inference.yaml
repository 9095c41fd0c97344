# A model server, under the traffic that you expect.
# Fill in each value that is left blank: from the specification, a reference server or a baseline
# run that both parties sign, never from an advertised peak. Check each command against the
# installed version of its tool.
version: 1
title: Inference trial
system:
  nodes: {count: 1}
  gpus_per_node: 8
  boundary: Each whole node, with its CPUs, memory, PCIe, network cards and power supplies.

stages:
  inventory:
    purpose: Prove which machine is tested, before any load.
    command: rackproof-agent inventory
  serving:
    purpose: Requests of the agreed lengths, at the agreed rate.
    # Start the model server first. The model, lengths and rate are examples: put yours in the
    # command and under `frozen`. With no rate, all requests come at once and wait in a queue.
    command: >-
      vllm bench serve --model meta-llama/Llama-3.1-8B-Instruct --request-rate 8
      --dataset-name random --random-input-len 1024 --random-output-len 256 --ignore-eos
      --num-prompts 2000 --metric-percentiles 50,99
    frozen:
      model: meta-llama/Llama-3.1-8B-Instruct
      request_rate: 8
      random_input_len: 1024
      random_output_len: 256
    repeats: 3

artifacts:
  - {id: bench, title: Benchmark output, stage: serving, owner: customer, format: vllm-bench}
  - {id: kernel, title: Kernel log, stage: serving, owner: supplier, format: kernel-log}

requirements:
  - id: I-1
    title: Every card is of the ordered model
    stage: inventory
    metric: gpu.model
    each: gpu
    equals:
    source: specification
  - id: S-1
    title: The first token comes in time
    stage: serving
    metric: serve.latency
    where: {kind: ttft, percentile: 99}
    at_most:
    artifact: bench
    source: specification
  - id: S-2
    title: Later tokens come in time
    stage: serving
    metric: serve.latency
    where: {kind: itl, percentile: 99}
    at_most:
    artifact: bench
    source: specification
  - id: S-3
    title: Output throughput
    stage: serving
    metric: serve.throughput
    where: {kind: output_tokens}
    at_least:
    artifact: bench
    source: specification
  - id: S-4
    title: No request fails
    stage: serving
    metric: serve.failures
    at_most: 0
    artifact: bench
    source: specification
  - id: X-1
    title: No driver errors
    stage: serving
    metric: kernel.xid
    statistic: count
    at_most: 0
    artifact: kernel
    source: specification
  - id: X-2
    title: No card falls off the bus
    stage: serving
    metric: kernel.gpu_lost
    statistic: count
    at_most: 0
    artifact: kernel
    source: specification
  - id: X-3
    title: No new uncorrected memory errors
    stage: serving
    metric: ecc.uncorrected
    each: gpu
    statistic: increase
    at_most: 0
    source: specification
