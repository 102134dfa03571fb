"""An image as the small differences between neighbours that lossless compression stores, and back.

The planes are the image's channels, or for BGR, B-G, G and R-G. Each is differenced down and then across. All of it is
modulo 256, and `rows` is an image as (height, width * channels).
"""

import numpy as np

from sfg_stream.vision.compiled import kernel


@kernel
def to_differences(rows: np.ndarray, channels: int) -> np.ndarray:
    height, width = len(rows), rows.shape[1] // channels
    planes = np.empty((channels, height, width), np.uint8)
    # Each row has a zero before it, so that its first pixel needs no case of its own.
    now, above = np.zeros((channels, width + 1), np.uint8), np.zeros((channels, width + 1), np.uint8)
    for y in range(height):
        row = rows[y]
        if channels == 3:
            blue, green, red = now[0, 1:], now[1, 1:], now[2, 1:]
            for x in range(width):
                blue[x], green[x], red[x] = row[3 * x] - row[3 * x + 1], row[3 * x + 1], row[3 * x + 2] - row[3 * x + 1]
        else:
            for x in range(width):
                for channel in range(channels):
                    now[channel, x + 1] = row[channels * x + channel]
        for channel in range(channels):
            plane, here, up = planes[channel, y], now[channel], above[channel]
            for x in range(width):
                plane[x] = (here[x + 1] - up[x + 1]) - (here[x] - up[x])
        now, above = above, now
    return planes


@kernel
def from_differences(planes: np.ndarray) -> np.ndarray:
    channels, height, width = planes.shape
    rows, down = np.empty((height, width * channels), np.uint8), np.zeros((channels, width), np.uint8)
    for y in range(height):
        for channel in range(channels):
            sums, plane = down[channel], planes[channel, y]
            for x in range(width):
                sums[x] += plane[x]
        row = rows[y]
        if channels == 3:
            blue = green = red = 0
            for x in range(width):
                blue, green, red = blue + down[0, x], green + down[1, x], red + down[2, x]
                row[3 * x], row[3 * x + 1], row[3 * x + 2] = blue + green, green, red + green
        else:
            for channel in range(channels):
                total = 0
                for x in range(width):
                    total += down[channel, x]
                    row[channels * x + channel] = total
    return rows
