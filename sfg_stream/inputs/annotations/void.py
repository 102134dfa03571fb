"""The band of unlabelled pixels that Pascal VOC, and sets like it, leave along every boundary."""

import cv2
import numpy as np

from sfg_stream.inputs.annotations.measures import scale_of, wider_than
from sfg_stream.inputs.annotations.pictures import Picture
from sfg_stream.vision.cracks import count_cracks

# The label, and its colour in Pascal VOC's palette when read as BGR or as RGB.
_VOID_VALUES = (255, 0xE0E0C0, 0xC0E0E0)
_WIDEST_BAND = 15


def without_void(picture: Picture) -> Picture | None:
    """The labels grown to meet in the middle of the band, with 0 for broad unlabelled areas. None if there is no band.

    255 is also an ordinary label, so it counts as void only if it is mostly narrow and keeps the other labels apart.
    """
    if picture.high not in _VOID_VALUES or picture.is_binary:
        return None
    void = picture.values == picture.high
    both_banks = count_cracks(void.astype(np.int32))
    band_length, touching_length = both_banks / 2, count_cracks(picture.values) - both_banks
    if touching_length > band_length:
        return None
    broad = wider_than(void, _WIDEST_BAND * scale_of(void))
    if count_cracks(broad.astype(np.int32)) > band_length:
        return None
    _, nearest = cv2.distanceTransformWithLabels(void.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    grown = picture.values[~void][nearest - 1]
    if count_cracks(grown) - touching_length < band_length / 4:
        return None
    return Picture.of(np.where(broad, 0, grown))
