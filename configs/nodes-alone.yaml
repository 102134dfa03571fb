# Each node started by itself, in any order, from a terminal or a service manager:
#   sfg node NAME --config configs/nodes-alone.yaml
# for ingest, contours, sampler, cues, aggregator and writer. They meet on loopback, at ports from base_port up.
placement: external
base_port: 5600
source: {uri: video.mp4}
out: labels.jsonl
