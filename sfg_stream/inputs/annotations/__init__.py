"""The formats in which users mark up a frame: pictures, stacks of masks, COCO, YOLO and LabelMe.

Supplied edges and supplied objects are both made from what is read here.
"""
