# No pass mark is published for it, so every rate is held against its peers.
title: NVIDIA HGX B200
vendor: nvidia
gpus_per_node: 8
card: {name: NVIDIA B200, metric: gpu.model, equals: NVIDIA B200}
pcie: {generation: 5, lanes: 16}
nvlinks: {count: 18, register: true}
ports: {count: 8, rates: [400 Gb/s, 800 Gb/s]}
