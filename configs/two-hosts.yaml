# A robot reads the camera, and a workstation does the rest. Both hold keys/graph.key from `sfg keygen`.
#   robot:        sfg node ingest --config configs/two-hosts.yaml
#   workstation:  sfg run --config configs/two-hosts.yaml
source: {uri: 0}
keys: keys/graph.key
compression: lossless
nodes:
  ingest:
    placement: external
    endpoint: tcp://robot.local:5600
  aggregator:  # Ingest follows the labels, to know when there is room for a frame.
    endpoint: tcp://workstation.local:5604
publish: tcp://0.0.0.0:5555
