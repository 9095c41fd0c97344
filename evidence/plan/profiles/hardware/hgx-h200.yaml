title: NVIDIA HGX H200
vendor: nvidia
gpus_per_node: 8
card: {name: H200 SXM, metric: gpu.model, equals: NVIDIA H200}
pcie: {generation: 5, lanes: 16}
nvlinks: {count: 18, register: true}
ports: {count: 8, rates: [400 Gb/s, 800 Gb/s]}
marks:
  all_reduce:
    at_least: 431 GB/s
    source: &azure Microsoft, Azure/azurehpc-health-checks, conf/nd96isr_h200_v5.conf, revision 0e0a1ac
  host_copy: {at_least: 48 GB/s, source: *azure}
  peer_copy: {at_least: 335 GB/s, source: *azure}
  rdma_within_a_server: {at_least: 360 Gb/s, source: *azure}
