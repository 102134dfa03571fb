# Two neighbouring regions, by their ids.
int64 front
int64 behind

# The probability that they are this way round, which is at least 0.5.
float32 p

# The probability that they aren't level.
float32 p_occlusion

# Of their border, in pixels.
float32 length
