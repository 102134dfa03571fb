"""Edges in the formats of segmenters and annotation tools: stacks of masks, COCO, YOLO, LabelMe and Pascal VOC."""

import base64
import io
import itertools
import json
import os

import cv2
import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle

from sfg_stream import InputError, Labeler
from sfg_stream.config import SourceConfig
from sfg_stream.inputs.edges import EdgeFiles, to_edges
from sfg_stream.messages.header import Header, Stamp
from support import read_labels, sfg

SIZE = WIDTH, HEIGHT = 160, 120
TRIANGLE = [[40, 30], [120, 30], [80, 90]]


def disc(x=50, y=40, radius=25):
    return cv2.circle(np.zeros((HEIGHT, WIDTH), np.uint8), (x, y), radius, 1, -1) > 0


def discs(count):
    return np.stack([disc(20 + 28 * index, 30 + 12 * index, 17 - index) for index in range(count)])


def saved(image, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def same_lines(one, other):
    return all(np.array_equal(getattr(one.lines, key), getattr(other.lines, key)) for key in ("points", "offsets"))


def compressed(mask):
    return {"size": list(mask.shape), "counts": rle.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()}


def uncompressed(mask):
    runs = [len(list(run)) for _, run in itertools.groupby(mask.T.ravel())]
    return {"size": list(mask.shape), "counts": runs}


def header(name="", seq=0):
    return Header(source="main", seq=seq, name=name, stamp=Stamp(0, 0), width=WIDTH, height=HEIGHT)


def frames_in(folder, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / name).write_bytes(saved(Image.fromarray(disc())))
    return folder


def written(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def edge_files(edges, frames, **settings):
    return EdgeFiles(SourceConfig(uri=str(frames), edges=str(edges), **settings))


@pytest.mark.parametrize(
    ("mode", "format"), [("L", "PNG"), ("1", "PNG"), ("P", "PNG"), ("RGBA", "WEBP"), ("L", "TIFF")]
)
@pytest.mark.parametrize(
    ("orientation", "to_stored"),
    [(2, np.fliplr), (3, lambda mask: np.rot90(mask, 2)), (6, np.rot90), (8, lambda mask: np.rot90(mask, -1))],
)
def test_a_mask_is_turned_as_its_exif_says(orientation, to_stored, mode, format):
    exif = Image.Exif()
    exif[274] = orientation
    data = saved(Image.fromarray(to_stored(disc())).convert(mode), format, exif=exif, lossless=True)
    assert same_lines(to_edges(data, SIZE), to_edges(disc(), SIZE))


@pytest.mark.parametrize(("suffix", "dtype", "channels"), [(".png", "u2", 3), (".tif", "f8", 1), (".tif", "i4", 1)])
def test_deep_label_images_keep_their_numbers(suffix, dtype, channels):
    data = cv2.imencode(suffix, np.dstack([disc() * 7] * channels).astype(dtype))[1].tobytes()
    assert sorted(to_edges(data, SIZE).regions[0]) == [0, 7]


@pytest.mark.parametrize("count", [0, 2, 3, 4, 5])
@pytest.mark.parametrize("level", [True, np.uint8(1), np.uint8(255), np.float32(0.9)])
def test_a_stack_in_any_order_of_axes(count, level):
    stack = discs(5)[:count] * level
    last = np.moveaxis(stack, 0, 2)
    expected = to_edges(list(stack), SIZE)
    assert {*expected.regions.ravel()} - {0} == set(range(1, count + 1)) if count else not len(expected.lines)
    forms = [stack, stack[:, None], stack[None], stack[..., None], list(stack[:, None])]
    # Three channels of 0 and 255 are a picture in red, green and blue.
    for form in forms if (count, level) == (3, 255) else [*forms, last, last[None]]:
        edges = to_edges(form, SIZE)
        assert same_lines(edges, expected)
        assert not count or np.array_equal(edges.regions, expected.regions)


def test_the_order_of_masks_changes_only_their_numbers():
    masks = [disc(60, 60, 40), disc(95, 60, 20), disc(115, 60, 20), disc(50, 60, 9)]
    first = to_edges(masks, SIZE)
    assert 4 in first.regions
    for order in itertools.permutations(range(4)):
        edges = to_edges([masks[index] for index in order], SIZE)
        assert same_lines(edges, first)
        assert np.array_equal(np.array([0, *np.add(order, 1)])[edges.regions], first.regions)


def test_a_lone_thin_mask_in_a_list_is_region_one():
    wire = cv2.line(np.zeros((HEIGHT, WIDTH), np.uint8), (10, 10), (150, 10), 255)
    assert sorted(to_edges([wire], SIZE).regions[0]) == [0, 1]


def test_labelme_masks_alone_and_among_polygons():
    crop = base64.b64encode(saved(Image.fromarray(disc()[15:66, 25:76].astype(np.uint8)))).decode()
    mask = {"shape_type": "mask", "points": [[25.0, 15.0], [75.0, 65.0]], "mask": crop}
    assert same_lines(to_edges({"shapes": [mask]}, SIZE), to_edges(disc(), SIZE))
    edges = to_edges({"shapes": [mask, {"points": TRIANGLE, "mask": None}]}, SIZE)
    assert edges.ids == [1, 0] and edges.lines.closed.all()
    assert edges.lines.line(0).tolist() == TRIANGLE
    assert np.array_equal(edges.lines.line(1), to_edges(disc(), SIZE).lines.points)


def coco(*annotations, names=("a.png",)):
    images = [{"id": 10 + at, "file_name": name, "width": WIDTH, "height": HEIGHT} for at, name in enumerate(names)]
    return {"images": images, "annotations": [{"id": 7, "image_id": 10} | one for one in annotations]}


@pytest.mark.parametrize("encode", [compressed, uncompressed])
def test_coco_masks(encode):
    document = coco({"segmentation": encode(disc())})
    for form in (document, document["annotations"], [encode(disc())], [{"segmentation": disc(), "bbox": [0, 0, 1, 1]}]):
        assert same_lines(to_edges(form, SIZE), to_edges(disc(), SIZE))
    assert to_edges(document, SIZE).ids == [7]


def test_coco_polygons_and_boxes():
    flat = np.ravel(TRIANGLE).tolist()
    edges = to_edges(coco({"segmentation": [flat, flat]}, {"id": 8, "segmentation": [], "bbox": [1, 2, 10, 20]}), SIZE)
    assert edges.ids == [7, 7, 8] and edges.lines.closed.all()
    assert edges.lines.points.tolist() == [*TRIANGLE, *TRIANGLE, [1, 2], [11, 2], [11, 22], [1, 22]]


@pytest.mark.parametrize(
    ("segmentation", "cause"),
    [
        ({"size": [HEIGHT, WIDTH], "counts": [5, 5]}, "add up"),
        ({"size": [HEIGHT, WIDTH], "counts": "5Z"}, "damaged"),
        ({"size": [HEIGHT, WIDTH], "counts": "5ooo1"}, "RLE"),
        ({"size": [WIDTH, HEIGHT], "counts": "5"}, "120x160"),
        ([[1, 2, 3, 4, 5]], "pairs"),
    ],
)
def test_bad_coco_annotations_are_refused(segmentation, cause):
    with pytest.raises(InputError, match=f"annotation 0: .*{cause}"):
        to_edges(coco({"segmentation": segmentation}), SIZE)


def test_one_coco_file_serves_a_folder_or_a_video(tmp_path):
    frames = frames_in(tmp_path / "frames", "f0.png", "f1.png", "f2.png")
    boxes = [{"id": 100 + image, "image_id": image, "bbox": [20, 20, 50, 50]} for image in (10, 12)]
    path = written(tmp_path / "coco.json", coco(*boxes, names=("train/f2.png", "f1.png", "train\\f0.jpg")))
    sfg("run", frames, "--preset=paper", "--edges", path, "--out", tmp_path / "out")
    found = [{one["origin"]["contour"] for one in line["contours"]} for line in read_labels(tmp_path / "out")]
    assert found == [{112}, set(), {110}]
    assert [edge_files(path, "clip.mp4")(header(seq=seq)).ids for seq in range(3)] == [[112], [], [110]]
    with pytest.raises(InputError, match=r"no image with the stem of f3\.png.*missing_edges"):
        edge_files(path, frames)(header("f3.png"))
    with pytest.raises(InputError, match="for 3 images"):
        to_edges(path, SIZE)


def test_a_coco_file_of_one_image_is_not_spread_over_a_folder(tmp_path):
    frames = frames_in(tmp_path / "frames", "a.png", "b.png")
    path = written(tmp_path / "coco.json", coco({"bbox": [20, 20, 50, 50]}))
    assert edge_files(path, frames / "b.png")(header("b.png")).ids == [7]
    assert edge_files(path, frames, missing_edges="detect")(header("b.png")) is None


def test_a_list_of_results_is_matched_by_image_id(tmp_path):
    frames = frames_in(tmp_path / "frames", "000041.jpg", "000042.jpg", "cup.jpg")
    results = [{"image_id": image, "segmentation": compressed(disc()), "score": 0.9} for image in (42, "cup")]
    files = edge_files(written(tmp_path / "results.json", results), frames)
    assert [len(files(header(path.name)).lines) for path in sorted(frames.iterdir())] == [0, 1, 1]


BOX = [[60, 45], [100, 45], [100, 75], [60, 75]]


@pytest.mark.parametrize(
    ("line", "points"),
    [("0.5 0.5 0.25 0.25", BOX), ("0.375 0.375 0.625 0.375 0.625 0.625 0.375 0.625", BOX)],
)
@pytest.mark.parametrize(("ending", "name"), [("", 0), (" 0.87", 0), (" 12", 12), (" 0.87 12", 12), (" 0.95 1", 1)])
def test_yolo_boxes_and_segments(line, points, ending, name, tmp_path):
    edges = to_edges(written(tmp_path / "a.txt", f"\ufeff3 {line}{ending}\r\n\r\n"), SIZE)
    assert (edges.ids, edges.lines.points.tolist(), edges.lines.closed.tolist()) == ([name], points, [True])


def test_a_yolo_segment_may_end_on_the_bottom_edge(tmp_path):
    edges = to_edges(written(tmp_path / "a.txt", "0 0.25 0.5 0.5 0.25 0.75 0.5 0.5 1"), SIZE)
    assert edges.lines.points[-1].tolist() == [80, 120]


def test_yolo_leaves_out_or_empties_the_frames_without_objects(tmp_path):
    frames = frames_in(tmp_path / "frames", "a.png", "b.png", "c.png")
    written(frames / "b.txt", "")
    written(frames / "c.txt", "0 0.5 0.5 0.25 0.25")
    for source in (frames, frames / "*.png"):
        assert [len(edge_files(frames, source)(header(f"{stem}.png")).lines) for stem in "abc"] == [0, 0, 1]
    with pytest.raises(InputError, match="no edges file with the stem"):
        edge_files(written(tmp_path / "other" / "z.txt", "").parent, frames)(header("a.png"))


def test_ultralytics_counts_a_videos_frames_from_one(tmp_path):
    files = edge_files(written(tmp_path / "clip_2.txt", "0 0.5 0.5 0.25 0.25").parent, "videos/clip.mp4")
    assert [len(files(header(seq=seq)).lines) for seq in range(3)] == [0, 1, 0]


@pytest.mark.parametrize("form", ["gray", "palette", "colour"])
def test_a_void_band_is_one_boundary_down_its_middle(form):
    labels = np.where(disc(radius=27), 255, 0).astype(np.uint8)
    labels[disc(radius=22)] = 15
    labels[80:, 120:] = 255
    image = Image.fromarray(labels)
    if form != "gray":
        image.putpalette([0, 0, 0] + [192, 128, 128] * 254 + [224, 224, 192])
    edges = to_edges(saved(image.convert("RGB") if form == "colour" else image), SIZE)
    assert np.sort(edges.regions).tolist() == [[0, 0xC08080 if form == "colour" else 15]]
    assert abs(np.hypot(*(edges.lines.points - (50, 40)).T) - 24.5).max() < 1.2


def test_255_is_a_label_where_it_is_no_band():
    wire, ground = disc() * np.uint8(128), np.where(disc(102, 40), 0, np.where(disc(), 128, 255)).astype(np.uint8)
    wire[100:104, 5:155] = 255
    for labels in (wire, ground):
        assert {*to_edges(labels, SIZE, "labels").regions.ravel()} == {0, 128, 255}


def test_a_latin_1_name_finds_its_edges(tmp_path):
    stem = os.fsdecode(b"caf\xe9")
    frames = frames_in(tmp_path / "frames", f"{stem}.png")
    folder = written(tmp_path / "edges" / f"{stem}.json", [{"id": 7, "points": TRIANGLE}]).parent
    listed = written(tmp_path / "coco.json", coco({"bbox": [1, 1, 9, 9]}, names=(f"{stem}.png", "b.png")))
    for edges in (folder, listed):
        assert edge_files(edges, frames)(header("caf\ufffd.png")).ids == [7]


def test_a_lone_surrogate_in_an_id_is_replaced(tmp_path):
    line = {"id": "a\ud83d", "points": TRIANGLE}
    forms = [[line], {"shapes": [line]}, coco({"id": "a\ud83d", "bbox": [1, 1, 9, 9]})]
    for form in (*forms, written(tmp_path / "a.json", {"contours": [line]})):
        assert to_edges(form, SIZE).ids == ["a\ufffd"]
    json.dumps(Labeler("paper")(disc() * np.uint8(255), edges=[line]).to_dict(), ensure_ascii=False).encode()
