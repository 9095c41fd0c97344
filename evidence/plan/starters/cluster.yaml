# Many like nodes, each against its peers, and the fabric between them.
# Fill in each value that is left blank: from the specification, a reference server or a baseline
# run that both parties sign, never from an advertised peak. Check each command against the
# installed version of its tool.
version: 1
title: Acceptance of a cluster
system:
  nodes: "gpu-[01-16]"
  gpus_per_node: 8
  boundary: Each whole node, with its CPUs, memory, PCIe, network cards and power supplies.
room:
  Rack: Closed, with the lid on and the neighbouring units as in service

stages:
  inventory:
    purpose: Prove which machine is tested, before any load.
    command: rackproof-agent inventory
  diagnostics:
    purpose: The manufacturer's own checks, on every node.
    command: dcgmi diag -r 2 -j
  load:
    purpose: Every node under full load.
    # gpu-burn looks for its compare kernel in the working folder.
    command: cd "$(dirname "$(realpath "$(command -v gpu_burn)")")" && gpu_burn -tc -stts 5 1800
    warm_up: 5 min
    duration: 30 min
  fabric:
    purpose: One collective over all the nodes.
    # Build nccl-tests with MPI=1, or the ranks are not one collective.
    command: rackproof-agent each-rank -- all_reduce_perf -b 1G -e 8G -f 2 -g 1
    repeats: 3

artifacts:
  - {id: dcgm, title: DCGM report, stage: diagnostics, owner: supplier, format: dcgmi-diag}
  - {id: burn, title: gpu-burn log, stage: load, owner: supplier, format: gpu-burn}
  - {id: kernel, title: Kernel log, stage: load, owner: supplier, format: kernel-log}
  - {id: nccl, title: NCCL log, stage: fabric, owner: supplier, format: nccl-tests}

requirements:
  - id: I-1
    title: Every card is of the ordered model
    stage: inventory
    metric: gpu.model
    each: gpu
    equals:
    source: specification
  - id: I-2
    title: Every InfiniBand port is up
    stage: inventory
    metric: ib.state
    where: {link_layer: InfiniBand}
    equals: Active
    source: specification
  - id: D-1
    title: Memory and PCIe diagnostics pass
    stage: diagnostics
    metric: diag.status
    where: {test: [memory, pcie]}
    each: gpu
    equals: pass
    artifact: dcgm
    source: specification
  - id: C-1
    title: Every card computes correctly
    stage: load
    metric: burn.status
    each: gpu
    equals: pass
    artifact: burn
    source: specification
  - id: C-2
    title: Every card sustains its rate
    stage: load
    metric: burn.rate
    each: gpu
    statistic: median
    at_least:
    artifact: burn
    source: specification
  - id: C-3
    title: No card lags behind its peers
    stage: load
    metric: burn.rate
    each: gpu
    statistic: median
    relative_to: peers
    at_least:
    artifact: burn
    source: specification
  - id: X-1
    title: No driver errors
    stage: load
    metric: kernel.xid
    statistic: count
    at_most: 0
    artifact: kernel
    source: specification
  - id: X-2
    title: No card falls off the bus
    stage: load
    metric: kernel.gpu_lost
    statistic: count
    at_most: 0
    artifact: kernel
    source: specification
  - id: X-3
    title: No new uncorrected memory errors
    stage: load
    metric: ecc.uncorrected
    each: gpu
    statistic: increase
    at_most: 0
    source: specification
  - id: F-1
    title: All-reduce over the whole cluster
    stage: fabric
    metric: nccl.busbw
    where: {size: 8 GiB}
    each: run
    at_least:
    artifact: nccl
    source: specification
  - id: F-2
    title: All-reduce gives the right values
    stage: fabric
    metric: nccl.wrong
    each: run
    at_most: 0
    artifact: nccl
    source: specification
