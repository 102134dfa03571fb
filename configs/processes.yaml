# A process for each node. With a live source, one that crashes or is killed is restarted.
#   sfg run 0 --config configs/processes.yaml
placement: process
out: labels.jsonl
publish: tcp://127.0.0.1:5555
