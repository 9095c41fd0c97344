# A node is one compute tray. Its cards reach the processor by NVLink, so PCIe is not judged.
# Only examples of results are published for it, so every rate is held against its peers.
title: NVIDIA GB200 NVL72
vendor: nvidia
gpus_per_node: 4
card: {name: NVIDIA GB200, metric: gpu.model, equals: NVIDIA GB200}
nvlinks: {count: 18, register: true, span_nodes: true}
ports: {count: 4, rates: [400 Gb/s, 800 Gb/s]}
power_shelves: true
