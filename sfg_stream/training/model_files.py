"""The student as an int8 ONNX file, and back."""

import copy
import logging
import tempfile
import warnings
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from onnxruntime import quantization
from torch import Tensor, nn

from sfg_stream.errors import InputError
from sfg_stream.training.models import STRIDE, Student, fold_norms, laid_out
from sfg_stream.training.pictures import Picture

_CALIBRATION_PICTURES = 96
_CALIBRATION_SIZE = (384, 256)


class _Shipped(nn.Module):
    """(1, H, W, 3) uint8 BGR to (1, H/2, W/2, 3) float32."""

    def __init__(self, student: Student) -> None:
        super().__init__()
        self.student = laid_out(copy.deepcopy(student).cpu(), torch.contiguous_format)

    def forward(self, image: Tensor) -> Tensor:
        return self.student(image.float().permute(0, 3, 1, 2))[0].permute(0, 2, 3, 1)


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, pictures: Sequence[Picture]) -> None:
        chosen = np.linspace(0, len(pictures) - 1, min(len(pictures), _CALIBRATION_PICTURES)).astype(int)
        self._feeds = ({"image": cv2.resize(pictures[index].image, _CALIBRATION_SIZE)[None]} for index in chosen)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def export(student: Student, pictures: Sequence[Picture]) -> bytes:
    """`pictures` set the range of each layer's activations."""
    with tempfile.TemporaryDirectory() as folder, torch.device("cpu"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the exporter's age: the newer one does not name nodes after layers
        unquantised, path = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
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
        logging.root.addFilter(_is_news)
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
        model = onnx.load(path)
    onnx.helper.set_model_props(model, {"stride": str(STRIDE), "input": "bgr"})
    return model.SerializeToString()


def _is_news(record: logging.LogRecord) -> bool:
    """The quantiser advises pre-processing, which the exporter has already done."""
    return "pre-processing" not in record.getMessage()


def restore(content: bytes, name: str) -> Student:
    """The student whose `export` this is, with its batch norms folded in. `name` is for errors."""
    student = Student(mimics=False).eval()
    fold_norms(student)
    try:
        weights = _convolutions(onnx.load_from_string(content).graph)
        student.load_state_dict(weights)
    except (DecodeError, LookupError, RuntimeError, ValueError):
        raise InputError(
            f"the model {name} can't be adapted: only the shipped ones and their adaptations can"
        ) from None
    return student


def _convolutions(graph: onnx.GraphProto) -> dict[str, Tensor]:
    stored = {each.name: each for each in graph.initializer if not each.external_data}
    makers = {node.output[0]: node for node in graph.node}
    weights = {}
    for node in graph.node:
        if node.op_type == "Conv":
            # As in /student/trunk/layer1/layer1.0/conv1/Conv, where a numbered layer repeats its parent's name.
            scopes = node.name.split("/")[2:]
            layer = ".".join(scope for scope, inner in pairwise(scopes) if not inner.startswith(f"{scope}."))
            for kind, tensor in zip(("weight", "bias"), node.input[1:], strict=True):
                whole, scale, _ = (onnx.numpy_helper.to_array(stored[each]) for each in makers[tensor].input)
                weights[f"{layer}.{kind}"] = torch.as_tensor((whole.T * scale).T).float()
    return weights
