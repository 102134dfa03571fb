"""Every form of supplied objects gives the masks, boxes and ids that its author meant."""

import base64
import json
from dataclasses import dataclass, replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle

from sfg_stream import InputError
from sfg_stream.config import SourceConfig
from sfg_stream.inputs.objects import ObjectFiles, ObjectReader
from sfg_stream.messages.header import Header, Stamp
from sfg_stream.messages.objects import MAX_OBJECTS

SIZE = WIDTH, HEIGHT = 160, 100
BOXES = [[10, 20, 50, 60], [40, 30, 160, 100]]


def read(objects):
    return ObjectReader()(objects, SIZE)


def disc(x, y, radius):
    return cv2.circle(np.zeros((HEIGHT, WIDTH), np.uint8), (x, y), radius, 1, -1) > 0


MASKS = np.stack([disc(40, 40, 25), disc(70, 50, 21), disc(150, 90, 30)])
LABELS = np.select(MASKS, [3, 9, 200]).astype(np.uint8)


def by_id(objects):
    """Each object over the whole frame."""
    frames = {}
    for id, (x0, y0, x1, y1), mask in zip(objects.ids.tolist(), objects.boxes, objects.masks(), strict=True):
        frames[id] = np.zeros((HEIGHT, WIDTH), bool)
        frames[id][y0:y1, x0:x1] = True if mask is None else mask
        assert cv2.boundingRect(frames[id].view(np.uint8)) == (x0, y0, x1 - x0, y1 - y0)
    return frames


def assert_masks(objects, ids, masks, least_overlap=1.0):
    found = by_id(objects)
    assert list(found) == ids and not objects.is_box.any()
    for one, other in zip(found.values(), masks, strict=True):
        assert (one & other).sum() / (one | other).sum() >= least_overlap


def png(image):
    return cv2.imencode(".png", image)[1].tobytes()


class Tensor:
    """As torch's on a GPU, it gives no array until it is detached and moved."""

    def __init__(self, values, steps=()):
        self._values, self._steps = np.asarray(values), steps

    def detach(self):
        return Tensor(self._values, (*self._steps, "detach"))

    def cpu(self):
        return Tensor(self._values, (*self._steps, "cpu"))

    def __array__(self, dtype=None, copy=None):
        if {*self._steps} != {"detach", "cpu"}:
            raise TypeError("can't convert this tensor to numpy")
        return self._values


@dataclass
class Detections:
    xyxy: np.ndarray
    mask: np.ndarray | None = None
    tracker_id: np.ndarray | None = None


def results(boxes, masks=None, ids=None, shape=(HEIGHT, WIDTH)):
    boxes = SimpleNamespace(xyxy=Tensor(boxes), id=ids and Tensor(np.float32(ids)), orig_shape=shape)
    masks = None if masks is None else SimpleNamespace(data=Tensor(masks), orig_shape=shape)
    return SimpleNamespace(boxes=boxes, masks=masks, obb=None, orig_shape=shape)


@pytest.mark.parametrize(
    "labels",
    [LABELS, LABELS.astype(np.int64), LABELS.astype(float), LABELS[None], LABELS.tolist(), Tensor(LABELS), png(LABELS)],
    ids=lambda value: type(value).__name__,
)
def test_a_label_image_keeps_its_values(labels):
    assert_masks(read(labels), [3, 9, 200], [label == LABELS for label in (3, 9, 200)])


def test_label_files_of_every_kind(tmp_path):
    masks = [label == LABELS for label in (3, 9, 200)]
    palette = Image.fromarray(LABELS)
    palette.putpalette([channel for index in range(256) for channel in (index, 0, 0)])
    palette.save(tmp_path / "palette.png")
    palette.convert("RGB").save(tmp_path / "colour.png")
    np.save(tmp_path / "labels.npy", LABELS * np.int32(1000))
    assert_masks(read(tmp_path / "palette.png"), [3, 9, 200], masks)
    assert_masks(read(str(tmp_path / "colour.png")), [3 << 16, 9 << 16, 200 << 16], masks)
    assert_masks(read(tmp_path / "labels.npy"), [3000, 9000, 200000], masks)


def test_scattered_labels_in_wide_integers():
    labels = np.random.default_rng(0).integers(-1, 60, (HEIGHT, WIDTH))
    assert_masks(read(labels), list(range(1, 60)), [labels == label for label in range(1, 60)])


def test_one_mask_however_it_is_kept():
    mask = MASKS[0]
    levels = mask * np.uint8(255)
    soft = cv2.GaussianBlur(levels, (0, 0), 2)
    jpeg = cv2.imencode(".jpg", levels)[1].tobytes()
    for form, id in ((mask, 1), (levels, 255), (levels[None], 1), ([levels], 1), (soft, 255), (jpeg, 255)):
        assert_masks(read(form), [id], [mask], 0.97)
    for form in (soft / 255, soft[None, None] / 10 - 12.75):
        assert_masks(read(form), [1], [mask], 0.97)


def test_a_void_band_is_no_object():
    labels = np.select([disc(50, 50, 22), disc(50, 50, 27)], [15, 255]).astype(np.uint8)
    assert_masks(read(labels), [15], [disc(50, 50, 25)], 0.9)


@pytest.mark.parametrize(
    "masks",
    [
        MASKS,
        list(MASKS * np.uint8(255)),
        MASKS[:, None] * 0.8 + 0.1,
        MASKS * 8.0 - 4,
        np.moveaxis(MASKS, 0, 2),
        MASKS.tolist(),
        Tensor(MASKS),
        [Tensor(mask) for mask in MASKS],
        [{"masks": Tensor(MASKS[:, None] * 0.9), "boxes": None}],
        [{"segmentation": mask, "area": 1} for mask in MASKS],
        Detections(np.zeros((3, 4)), MASKS),
        results(np.zeros((3, 4)), MASKS.astype(np.float32)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_masks_may_overlap_and_are_counted_from_one(masks):
    assert_masks(read(masks), [1, 2, 3], MASKS)


def test_empty_objects_are_dropped_and_the_others_keep_their_ids():
    assert_masks(read([MASKS[0], MASKS[0] & False, MASKS[2]]), [1, 3], MASKS[::2])
    assert read([[200, 0, 300, 50], [5, 5, 5, 9], BOXES[0]]).ids.tolist() == [3]
    assert read([[[200, 0], [300, 0], [250, 50]], [[1, 1], [9, 9]], [[1, 1], [9, 1], [9, 9]]]).ids.tolist() == [3]


@pytest.mark.parametrize("extra", [[], [0.9], [0.9, 17]])
def test_boxes_are_rounded_and_clipped(extra):
    rows = [[9.7, 20.2, 50, 60, *extra], [40, 30, 170.5, 120, *extra]]
    for form in (rows, np.float32(rows), Tensor(rows), [Tensor(row) for row in rows], [np.array(row) for row in rows]):
        objects = read(form)
        assert (objects.ids.tolist(), objects.boxes.tolist(), objects.masks()) == ([1, 2], BOXES, [None, None])
    assert read(rows[0]).boxes.tolist() == BOXES[:1]


@pytest.mark.parametrize(("given", "kept"), [([7, 0], [7, 0]), ([-1, -1], [1, 2]), ([-1, 1], [3, 1]), ([4, 4], [1, 2])])
def test_a_trackers_ids_are_kept_where_they_tell_objects_apart(given, kept):
    rows = [[*box, id, 0.9, 0] for box, id in zip(BOXES, given, strict=True)]
    tracked = results(BOXES, ids=given)
    for form in (Detections(np.array(BOXES), None, np.array(given)), tracked, [tracked], tracked.boxes, rows):
        objects = read(form)
        assert (objects.ids.tolist(), objects.boxes.tolist()) == (kept, BOXES)


@pytest.mark.parametrize(("inner", "padded"), [((640, 400), (640, 416)), ((128, 80), (128, 128))])
def test_ultralytics_masks_are_taken_out_of_their_letterbox(inner, padded):
    pad = (padded[1] - inner[1]) // 2
    seen = [np.pad(cv2.resize(mask.astype(np.float32), inner) > 0.5, [(pad, pad), (0, 0)]) for mask in MASKS]
    objects = read([results(np.zeros((4, 4)), np.float32([*seen, seen[0] & False]), [5, 6, 7, 8])])
    assert_masks(objects, [5, 6, 7], MASKS, 0.96)


def test_polygons():
    found = [cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0][0] for mask in MASKS]
    points = [contour[:, 0] for contour in found]
    for form in (found, points, [one.tolist() for one in points]):
        assert_masks(read(form), [1, 2, 3], MASKS)
    assert_masks(read(points[0].tolist()), [1], MASKS[:1])
    named = [{"points": one, "id": id} for one, id in zip(points, (8, 8, 5), strict=True)]
    assert_masks(read({"contours": named}), [8, 5], [MASKS[0] | MASKS[1], MASKS[2]])


def coco(*names):
    runs = rle.encode(np.asfortranarray(MASKS[1], np.uint8))
    annotations = [
        {"id": 11, "image_id": 0, "segmentation": runs | {"counts": runs["counts"].decode()}},
        {"id": 12, "image_id": 0, "segmentation": [[10, 10, 30, 10, 30, 30, 10, 30], [20, 20, 40, 20, 40, 40]]},
        {"id": 13, "image_id": 0, "track_id": 2, "bbox": [10, 20, 40, 40]},
    ]
    return {"images": [{"id": id, "file_name": name} for id, name in enumerate(names)], "annotations": annotations}


def test_coco():
    objects = read(coco("a.png"))
    assert (objects.ids.tolist(), objects.is_box.tolist()) == ([11, 12, 2], [False, False, True])
    assert objects.boxes[1:].tolist() == [[10, 10, 41, 41], BOXES[0]]
    assert np.array_equal(by_id(objects)[11], MASKS[1]) and by_id(objects)[12][10:31, 10:31].all()
    assert [len(ObjectReader()(coco("a.png", "b.png"), SIZE, name)) for name in ("a.png", "b.png")] == [3, 0]


def test_labelme_groups_are_one_object_and_lines_are_none():
    crop = base64.b64encode(png(np.ones((5, 8), np.uint8))).decode()
    shapes = [
        {"shape_type": "linestrip", "points": [[1, 1], [9, 1], [9, 9]]},
        {"shape_type": "rectangle", "points": [[50, 60], [10, 20]]},
        {"shape_type": "circle", "points": [[40, 40], [40, 65]], "label": "cup", "group_id": 9},
        {"shape_type": "mask", "points": [[100, 10], [107, 14]], "mask": crop, "label": "cup", "group_id": 9},
    ]
    objects = read({"shapes": shapes})
    assert (objects.ids.tolist(), objects.is_box.tolist()) == ([2, 9], [True, False])
    assert objects.boxes.tolist() == [BOXES[0], [15, 10, 108, 66]]


@pytest.mark.parametrize(
    "nothing",
    [
        [],
        LABELS * 0,
        MASKS[:0],
        np.zeros((0, 4)),
        np.zeros(0),
        Tensor(MASKS[:0, None]),
        Detections(np.zeros((0, 4))),
        [results(np.zeros((0, 4)))],
        {"shapes": []},
    ],
    ids=lambda value: type(value).__name__,
)
def test_no_objects(nothing):
    objects = read(nothing)
    assert len(objects) == 0 and objects.masks() == []


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        (np.ones((5, 3)), r"\(5, 3\)"),
        ([[1, 2, 3]], r"\(1, 3\)"),
        (LABELS.T, r"\(160, 100\).*upright"),
        (LABELS.T / 7, r"\(160, 100\)"),
        (MASKS[:, :50], r"\(3, 50, 160\)"),
        (np.stack([MASKS] * 2), r"\(2, 3, 100, 160\)"),
        (np.ones((3, 50, 2, 2)), r"\(50, 2, 2\)"),
        ([MASKS[0], MASKS[1, :50]], r"mask 2: .*\(50, 160\)"),
        ([[1, 2, 3, 4], [1, 2, 3]], r"\(3,\) and \(4,\)"),
        ([[50, 50, 10, 10]], "box 1 .*x0, y0, x1, y1"),
        ([[0.1, 0.2, 0.3, 0.4]], "multiply x by 160"),
        ([[0, 0, np.nan, 5]], "box 1 has a corner"),
        (MASKS * np.nan, "NaN"),
        (np.random.default_rng(0).integers(0, 255, (HEIGHT, WIDTH), np.uint8), "photograph"),
        ([results(BOXES)] * 2, "2 frames"),
        (results(BOXES, shape=(50, 80)), "80x50"),
        ({"a": 1}, "COCO or LabelMe"),
        (3, "not int"),
        (np.ones((MAX_OBJECTS + 1, 4)), "past the limit"),
        (np.arange(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH), "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_objects_are_refused_with_the_cause(objects, cause):
    with pytest.raises(InputError, match=f"the objects: .*{cause}"):
        read(objects)


def test_the_message_checks_its_own_columns():
    objects = read(MASKS)
    for change in ({"ids": objects.ids * 0}, {"boxes": objects.boxes - 99}, {"bits": objects.bits[1:]}):
        with pytest.raises(ValueError, match=next(iter(change))):
            replace(objects, **change)


def ids_of_frames(path, folder, **settings):
    files = ObjectFiles(path, SourceConfig(uri=str(folder), **settings))
    headers = [
        Header(source="main", seq=seq, name=name, stamp=Stamp(0, 0), width=WIDTH, height=HEIGHT)
        for seq, name in enumerate(("a.png", "b.png"))
    ]
    return [None if (objects := files(header)) is None else objects.ids.tolist() for header in headers]


def test_files_are_matched_to_frames(tmp_path):
    for folder in ("frames", "yolo", "other", "labels"):
        (tmp_path / folder).mkdir()
    for name in ("frames/a.png", "frames/b.png", "labels/a.png"):
        (tmp_path / name).write_bytes(png(LABELS))
    for name in ("yolo/b.txt", "other/z.txt"):
        (tmp_path / name).write_text("0 0.5 0.5 0.2 0.2 0.9\n0 0.1 0.1 0.5 0.1 0.3 0.6 0.8\n")
    (tmp_path / "coco.json").write_text(json.dumps(coco("b.png", "c.png")))
    (tmp_path / "other.json").write_text(json.dumps(coco("y.png", "z.png")))
    frames = tmp_path / "frames"
    assert ids_of_frames(tmp_path / "yolo", frames) == [[], [1, 2]]
    assert ids_of_frames(tmp_path / "coco.json", frames) == [[], [11, 12, 2]]
    assert ids_of_frames(tmp_path / "labels" / "a.png", frames) == [[3, 9, 200]] * 2
    assert ids_of_frames(tmp_path / "labels", frames, missing_edges="detect") == [[3, 9, 200], None]
    for path, frame in (("other", "a"), ("other.json", "a"), ("labels", "b")):
        with pytest.raises(InputError, match=f"{path} has no .* stem of {frame}.png"):
            ids_of_frames(tmp_path / path, frames)
