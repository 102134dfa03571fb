<?xml version="1.0"?>
<package format="3">
  <name>sfg_stream_ros</name>
  <version>0.1.0</version>
  <description>Typed messages and a launch file for the sfg-stream node, which itself is installed with pip.</description>
  <!-- ROS requires a maintainer with an address. This one is reserved, and reaches nobody. -->
  <maintainer email="nobody@example.invalid">sfg-stream</maintainer>
  <license>As sfg-stream</license>

  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>std_msgs</depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>launch_xml</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosidl_default_runtime</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
