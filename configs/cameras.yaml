# Several cameras in one graph. Each has its own nodes, state and topic, such as /front/figure_ground.
#   sfg run --config configs/cameras.yaml
sources:
  front: {uri: "rtsp://front.local/stream"}
  rear: {uri: "http://rear.local/video"}
publish: tcp://127.0.0.1:5555
