title: NVIDIA HGX H100
vendor: nvidia
gpus_per_node: 8
card: {name: H100 SXM with 80 GB, metric: gpu.model, equals: NVIDIA H100 80GB HBM3}
pcie:
  generation: 5
  lanes: 16
  source: &oracle >-
    Oracle's oci-dr-hpc-v2, as copied in ai2-compute-gpu/oci-dr-hpc-v2,
    internal/test_limits/test_limits.json, revision 1b62d6d
nvlinks: {count: 18, register: true, source: *oracle}
ports: {count: 8, rates: [400 Gb/s, 800 Gb/s]}
marks:
  all_reduce:
    at_least: 460 GB/s
    source: &azure Microsoft, Azure/azurehpc-health-checks, conf/nd96isr_h100_v5.conf, revision 0e0a1ac
  host_copy: {at_least: 48 GB/s, source: *azure}
  peer_copy: {at_least: 335 GB/s, source: *azure}
  rdma_within_a_server: {at_least: 380 Gb/s, source: *azure}
  nvlink_speed: {at_least: 26 GB/s, source: *oracle}
