cmake_minimum_required(VERSION 3.16)
project(sfg_stream_ros)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(std_msgs REQUIRED)

rosidl_generate_interfaces(${PROJECT_NAME}
  msg/Contour.msg
  msg/Labels.msg
  msg/Pair.msg
  msg/Region.msg
  msg/Ring.msg
  DEPENDENCIES std_msgs
)
install(DIRECTORY launch DESTINATION share/${PROJECT_NAME})

ament_export_dependencies(rosidl_default_runtime)
ament_package()
