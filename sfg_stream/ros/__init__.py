"""The ROS 2 node. Its modules import rclpy, which comes from the user's own ROS install."""

from pathlib import Path

FILES = {
    "launch": Path(__file__).with_name("figure_ground.launch.xml"),
    "fastdds": Path(__file__).with_name("large_frames.fastdds.xml"),
}
