title: AMD Instinct MI355X
vendor: amd
gpus_per_node: 8
# Each release of ROCm spells the model differently.
card: {name: MI355X, metric: gpu.device_id, equals: "0x75a3"}
pcie:
  generation: 5
  lanes: 16
  source: &amd AMD, ROCm/system-acceptance-docs, docs/gpus/mi355x.md, revision 23e7312
ports: {count: 8, rates: [400 Gb/s, 800 Gb/s]}
marks:
  host_memory: {at_least: 3.0 TB, source: *amd}
  rdma_between_servers:
    at_least: 770 Gb/s
    source: AMD, ROCm/system-acceptance-docs, docs/network/rdma-benchmarking.md, revision 23e7312
  all_reduce_of_two:
    at_least: 350 GB/s
    source: AMD, ROCm/system-acceptance-docs, docs/network/validation.md, revision 23e7312
  # The page for this card still has MI300X's 304.
  all_reduce:
    at_least: 350 GB/s
    source: AMD, ROCm/system-acceptance-docs, docs/common/rccl-benchmarking.md, revision 23e7312
