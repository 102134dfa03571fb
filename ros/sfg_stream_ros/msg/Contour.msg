# A line in the image, and which side of it is in front.

int8 LEFT=1
int8 RIGHT=-1
int8 UNKNOWN=0

# The id lasts from frame to frame, and the age counts those frames.
uint32 id
uint32 age

# Pixels, as u0, v0, u1, v1 and so on. A closed contour doesn't repeat its first point.
float32[] points
bool closed

# Metres in the optical frame, as x0, y0, z0 and so on. NaN where unknown, and empty without metric depth.
float32[] xyz

# The side in front, for someone who travels along the points as seen on screen, and the probability that it is the left.
int8 figure
float32 p_left

# The probability that this is an occlusion, and not paint, shadow or a crease. NaN if the preset doesn't estimate it.
float32 p_occlusion

# Pixels a second. Positive where the side in front is covering what lies behind, and negative where it uncovers it.
float32 advance

# Pixels a second, as u and v: the motion of the side in front against what lies behind.
float32[2] velocity

# Metres to the side in front, and from there to what lies behind. NaN where unknown.
float32 depth
float32 step
