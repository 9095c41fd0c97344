title: NVIDIA HGX A100
vendor: nvidia
gpus_per_node: 8
card: {name: A100 SXM with 80 GB, metric: gpu.model, equals: NVIDIA A100-SXM4-80GB}
pcie: {generation: 4, lanes: 16}
nvlinks: {count: 12}
ports: {count: 8, rates: [200 Gb/s, 400 Gb/s]}
marks:
  all_reduce:
    at_least: 228 GB/s
    source: &azure Microsoft, Azure/azurehpc-health-checks, conf/nd96amsr_a100_v4.conf, revision 0e0a1ac
  host_copy: {at_least: 21 GB/s, source: *azure}
  peer_copy: {at_least: 238 GB/s, source: *azure}
  rdma_within_a_server: {at_least: 180 Gb/s, source: *azure}
