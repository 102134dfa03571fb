<launch>
  <arg name="image" default="image" description="The camera's Image or CompressedImage topic"/>
  <arg name="preset" default="default" description="paper, classic, default or accurate"/>
  <arg name="regions" default="false" description="Also close the contours into regions, and order them"/>
  <arg name="name" default="figure_ground" description="The node's name, which its output topics start with"/>

  <!-- sfg is installed with pip, and found on the PATH. -->
  <node exec="sfg" args="ros" name="$(var name)" output="screen">
    <param name="preset" value="$(var preset)"/>
    <param name="regions" value="$(var regions)"/>
    <remap from="image" to="$(var image)"/>
  </node>
</launch>
