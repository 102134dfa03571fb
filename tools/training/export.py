"""The student as an int8 ONNX file."""

import copy
import tempfile
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from .models import Student
from .pictures import Picture

_CALIBRATION_PICTURES = 96
_CALIBRATION_SIZE = (384, 256)


class _Shipped(nn.Module):
    """(1, H, W, 3) uint8 BGR to (1, H/2, W/2, 3) float32."""

    def __init__(self, student: Student) -> None:
        super().__init__()
        self.student = copy.deepcopy(student).cpu().to(memory_format=torch.contiguous_format)

    def forward(self, image: Tensor) -> Tensor:
        return self.student(image.float().permute(0, 3, 1, 2))[0].permute(0, 2, 3, 1)


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, pictures: Sequence[Picture]) -> None:
        chosen = np.linspace(0, len(pictures) - 1, _CALIBRATION_PICTURES).astype(int)
        self._feeds = ({"image": cv2.resize(pictures[index].image, _CALIBRATION_SIZE)[None]} for index in chosen)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def export(student: Student, pictures: Sequence[Picture], path: Path) -> None:
    """`pictures` set the range of each layer's activations."""
    with tempfile.TemporaryDirectory() as folder, torch.device("cpu"):
        unquantised = Path(folder, "float.onnx")
        torch.onnx.export(
            _Shipped(student).eval(),
            (torch.zeros(1, 64, 64, 3, dtype=torch.uint8),),
            unquantised,
            input_names=["image"],
            output_names=["maps"],
            dynamic_axes={"image": {1: "height", 2: "width"}, "maps": {1: "rows", 2: "columns"}},
            opset_version=17,
            dynamo=False,
        )
        quantization.quantize_static(
            unquantised,
            path,
            _Calibration(pictures),
            op_types_to_quantize=["Conv", "Relu", "Add", "MaxPool", "Resize"],
            per_channel=True,
            reduce_range=True,  # with seven-bit weights, x86 processors without VNNI cannot saturate
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            extra_options={"CalibMovingAverage": True},
        )
