# Every node in one process, which is the default and the quickest: frames pass without being copied.
#   sfg run video.mp4 --config configs/threads.yaml
placement: thread
out: labels.jsonl
publish: tcp://127.0.0.1:5555
