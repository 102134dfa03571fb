# A surface in the image. Regions don't overlap.

# The id lasts from frame to frame, and the age counts those frames.
int64 id
uint32 age

# 0 if nothing covers it, and growing backwards.
int32 layer

# The probability that another region hides part of it.
float32 covered

# In pixels. The box is u0, v0, u1, v1, and ends just before u1 and v1.
int32 area
int32[4] box

# Metres. NaN where unknown.
float32 distance

# Filled by the even-odd rule, so a ring inside another is a hole.
Ring[] outline
