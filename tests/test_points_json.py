import numpy as np
import orjson
import pytest

from sfg_stream.points_json import spell_points
from sfg_stream.vision.polylines import Polylines


@pytest.mark.parametrize("largest", [1, 100, 99_999])
def test_tenths_are_written_as_the_general_encoder_writes_them(largest):
    random = np.random.default_rng(largest)
    lines = [random.uniform(0, largest, (count, 2)).astype(np.float32).round(1) for count in (1, 2, 5000, 1)]
    lines.append(np.array([[0, 9.9], [10, 99.9], [100, 999.9], [1000, 9999.9], [10_000, 99_999]], np.float32))
    assert orjson.dumps(spell_points(Polylines.of(lines))) == orjson.dumps(lines, option=orjson.OPT_SERIALIZE_NUMPY)


@pytest.mark.parametrize("value", [0.25, 1e-9, -0.1, -0.0, 100_000, 3e38])
def test_any_other_number_is_left_to_the_general_encoder(value):
    assert spell_points(Polylines.of([[(1, 2), (3, value)]])) is None
