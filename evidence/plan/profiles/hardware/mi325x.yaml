title: AMD Instinct MI325X
vendor: amd
gpus_per_node: 8
# Each release of ROCm spells the model differently.
card: {name: MI325X, metric: gpu.device_id, equals: "0x74a5"}
pcie:
  generation: 5
  lanes: 16
  source: &amd AMD, ROCm/system-acceptance-docs, docs/gpus/mi325x.md, revision 23e7312
ports: {count: 8, rates: [400 Gb/s, 800 Gb/s]}
marks:
  host_memory: {at_least: 2.5 TB, source: *amd}
  rdma_between_servers:
    at_least: 770 Gb/s
    source: AMD, ROCm/system-acceptance-docs, docs/network/rdma-benchmarking.md, revision 23e7312
  all_reduce: {at_least: 304 GB/s, source: *amd}
  one_way: {at_least: 33.9 GB/s, source: *amd}
  both_ways: {at_least: 43.9 GB/s, source: *amd}
  all_to_all: {at_least: 32.9 GB/s, source: *amd}
  fp32: {at_least: 94100 Gflop/s, source: *amd}
  # AMD heads it BF16, but its command asks for FP16.
  fp16: {at_least: 130600 Gflop/s, source: *amd}
