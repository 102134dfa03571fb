# What is in front in one image. Pixels count to the right and down, with their centres at whole numbers.

# The image's own header and size.
std_msgs/Header header
uint32 width
uint32 height

# True if the node has had depth, but has none for this image.
bool depth_missing

Contour[] contours

# Both are empty unless the node's parameter "regions" is set.
Region[] regions
Pair[] order
