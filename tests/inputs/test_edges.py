"""Every kind of supplied edges gives the contours that its author meant, or a message that says why not."""

import json
import logging
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.spatial import cKDTree

import doc_examples
from sfg_stream import InputError, Labeler
from sfg_stream.inputs.edges import EdgeReader, to_edges
from sfg_stream.vision.cracks import trace_cracks
from sfg_stream.vision.limits import MAX_CONTOUR_POINTS, MAX_CONTOURS
from sfg_stream.vision.normals import left_normals
from sfg_stream.vision.thinning import thin
from support import DATA, needs_data, read_labels, refusal, sfg

SIZE = (320, 240)
SQUARE = [[40, 40], [120, 40], [120, 100], [40, 100]]


def blank(dtype=np.uint8):
    return np.zeros(SIZE[::-1], dtype)


def drawing(thickness=1, line_type=cv2.LINE_8):
    image = cv2.circle(blank(), (100, 120), 60, 255, thickness, line_type)
    return cv2.line(image, (200, 30), (290, 210), 255, thickness, line_type)


def disc(line_type=cv2.LINE_8):
    return cv2.circle(blank(), (100, 120), 60, 255, -1, line_type)


def regions():
    image = cv2.circle(blank(), (100, 120), 60, 1, -1)
    return cv2.rectangle(image, (130, 90), (319, 150), 2, -1)


def encoded(image, suffix=".png", quality=75):
    return cv2.imencode(suffix, image, [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else [])[1].tobytes()


def tinted(gray, ink, ground):
    share = gray[..., None] / 255
    return (share * ink + (1 - share) * ground).round().astype(np.uint8)


def farthest(points, others):
    """The Hausdorff distance."""
    return max(cKDTree(others).query(points)[0].max(), cKDTree(points).query(others)[0].max())


def lines_of(edges):
    return [(edges.ids[i], edges.lines.line(i).tolist(), bool(edges.lines.closed[i])) for i in range(len(edges.lines))]


EDGE_MAPS = {
    "0/255": lambda: drawing(),
    "0/1": lambda: drawing() // 255,
    "bool": lambda: drawing() > 0,
    "16-bit": lambda: encoded(drawing().astype(np.uint16) * 257),
    "dark on white": lambda: 255 - drawing(),
    "thick": lambda: drawing(4),
    "very thick, dark": lambda: 255 - drawing(6),
    "smooth": lambda: drawing(2, cv2.LINE_AA),
    "soft": lambda: cv2.GaussianBlur(drawing(), (0, 0), 1.5),
    "very soft float": lambda: cv2.GaussianBlur(drawing() / 255, (0, 0), 3),
    "uneven": lambda: drawing() * np.linspace(0.2, 1, 320, dtype=np.float32) / 255,
    "soft on a floor": lambda: cv2.GaussianBlur(drawing(2), (0, 0), 1) // 2 + 20,
    "JPEG": lambda: encoded(drawing(), ".jpg"),
    "JPEG, thick, dark": lambda: encoded(255 - drawing(3), ".jpg"),
    "RGB": lambda: encoded(cv2.cvtColor(drawing(), cv2.COLOR_GRAY2BGR)),
    "red on white": lambda: tinted(drawing(2, cv2.LINE_AA), (0, 0, 255), (255, 255, 255)),
    "green JPEG": lambda: encoded(tinted(drawing(2), (0, 255, 0), (0, 0, 0)), ".jpg", 90),
    "on a clear layer": lambda: encoded(np.dstack([blank(), blank(), blank(), drawing(2, cv2.LINE_AA)])),
}


@pytest.mark.parametrize("kind", EDGE_MAPS)
def test_an_edge_map_gives_its_centre_lines_once(kind):
    edges = to_edges(EDGE_MAPS[kind](), SIZE)
    truth = cv2.findNonZero(drawing()).reshape(-1, 2)
    assert edges.regions is None
    assert farthest(edges.lines.points, truth) <= 3
    assert len(edges.lines.points) == pytest.approx(len(truth), rel=0.1)
    assert len(edges.lines) <= 4


MASKS = {
    "0/255": lambda: disc(),
    "0/1": lambda: disc() // 255,
    "bool": lambda: disc() > 0,
    "float": lambda: disc() / 255,
    "dark on white": lambda: 255 - disc(),
    "one channel": lambda: disc()[..., None],
    "batch of one": lambda: disc()[None] > 0,
    "smooth": lambda: disc(cv2.LINE_AA),
    "soft": lambda: cv2.GaussianBlur(disc() / 255, (0, 0), 2),
    "very soft": lambda: cv2.GaussianBlur(disc(), (0, 0), 4),
    "JPEG": lambda: encoded(disc(), ".jpg"),
    "red JPEG": lambda: encoded(tinted(disc(), (0, 0, 200), (0, 0, 0)), ".jpg", 90),
    "cut-out": lambda: np.dstack([np.random.default_rng(0).integers(0, 255, (240, 320, 3), np.uint8), disc()]),
    "Pillow": lambda: Image.fromarray(disc()),
}


@pytest.mark.parametrize("kind", MASKS)
def test_a_mask_gives_one_ring_with_a_region_on_each_side(kind):
    edges = to_edges(MASKS[kind](), SIZE)
    assert edges.lines.closed.tolist() == [True]
    assert abs(np.hypot(*(edges.lines.points - (100, 120)).T) - 60).max() < 1.6
    assert len(set(edges.regions[0])) == 2


def palette_png(indices, path, **options):
    image = Image.fromarray(indices)
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    image.save(path, **options)
    return path


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (lambda _: regions(), (0, 1, 2)),
        (lambda _: regions().astype(np.int64) - 1, (-1, 0, 1)),
        (lambda _: encoded(regions().astype(np.uint16) * 1000), (0, 1000, 2000)),
        (lambda _: encoded(np.uint8([[0, 0, 0], [0, 0, 255], [255, 0, 0]])[regions()]), (0, 0xFF0000, 0xFF)),
        (lambda _: np.uint8([[0, 0, 0, 0], [0, 0, 0, 255], [9, 0, 0, 255]])[regions()], (-1, 0, 9)),
        (lambda folder: palette_png(regions(), folder / "a.png"), (0, 1, 2)),
        (lambda folder: palette_png(regions(), folder / "a.png", bits=2, transparency=0), (0, 1, 2)),
        (lambda folder: np.save(folder / "a.npy", np.asfortranarray(regions())) or folder / "a.npy", (0, 1, 2)),
        (lambda _: [regions() == 1, regions() == 2], (0, 1, 2)),
        (lambda _: np.stack([(regions() == 1) * 0.9, regions() == 2]), (0, 1, 2)),
    ],
)
def test_a_label_image_gives_each_shared_boundary_once(make, names, tmp_path):
    edges = to_edges(make(tmp_path), SIZE)
    # The bar runs off the frame, so its outline against the ground is in two parts.
    pairs = [(0, 1), (0, 2), (0, 2), (1, 2)]
    assert sorted(map(sorted, edges.regions.tolist())) == sorted(sorted((names[a], names[b])) for a, b in pairs)
    assert np.array_equal(edges.lines.points, to_edges(regions(), SIZE).lines.points)


@pytest.mark.parametrize("seed", range(30))
def test_cracks_are_traced_once_with_the_right_region_on_each_side(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, rng.integers(2, 5), rng.integers(1, 12, 2), np.int32)
    image = np.ascontiguousarray(image.repeat(1 + seed % 3, 0).repeat(1 + seed % 2, 1))
    lines, sides = trace_cracks(image)
    seen = []
    for index, (left, right) in enumerate(sides):
        points = lines.line(index)
        assert len(points) > 1
        ring = (
            np.vstack([points[-1:], points, points[:1]]) if lines.closed[index] else np.pad(points, [[1], [0]], "edge")
        )
        for point, travel in zip(points, ring[2:] - ring[:-2], strict=True):
            across = point % 1
            if across.sum() == 0.5:
                step = across * np.sign(across @ (travel[1], -travel[0]))
                assert [image[int(y), int(x)] for x, y in (point + step, point - step)] == [left, right]
                seen.append(tuple(point))
    assert len(seen) == len(set(seen)) == np.count_nonzero(np.diff(image, axis=0)) + np.count_nonzero(np.diff(image))


@pytest.mark.parametrize("seed", range(10))
def test_thinning_keeps_the_parts_and_holes_and_is_complete(seed):
    ink = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(60, 80)), (0, 0), 1 + seed / 3) > 0
    lines = thin(ink)
    for image, other, connectivity in ((ink, lines > 0, 8), (~np.pad(ink, 1), np.pad(lines, 1) == 0, 4)):
        counts = [cv2.connectedComponents(one.astype(np.uint8), connectivity=connectivity)[0] for one in (image, other)]
        assert counts[0] == counts[1]
    assert np.array_equal(thin(lines > 0), lines)
    assert not cv2.erode(np.pad(lines, 1), np.ones((3, 3))).any()


def test_blank_pictures_and_lone_pixels():
    for value in (0, 255):
        assert not len(to_edges(blank() + np.uint8(value), SIZE).lines)
    dot = blank()
    dot[5, 7] = 1
    assert lines_of(to_edges(dot, SIZE)) == [(0, [[7, 5]], False)]
    assert not len(to_edges(np.ones((1, 1)), (1, 1)).lines)


def test_an_ambiguous_picture_is_refused_until_its_kind_is_given(scene_set, tmp_path):
    frame, path = scene_set / "images" / "00000.jpg", tmp_path / "ring.png"
    cv2.imwrite(str(path), cv2.circle(disc(), (100, 120), 47, 0, -1))
    line = refusal("run", frame, "--preset", "paper", "--edges", path)
    assert all(word in line for word in ("ring.png", "ambiguous", "source.edges_kind"))
    sfg("run", frame, "--preset=paper", "--edges", path, "--set=source.edges_kind=mask", "--out", tmp_path / "out")
    origins = [contour["origin"] for contour in read_labels(tmp_path / "out")[0]["contours"]]
    assert {(one["contour"], one["left_region"] + one["right_region"]) for one in origins} == {(0, 255), (1, 255)}
    assert to_edges(path, SIZE, "edge-map").lines.closed.tolist() == [True]


def test_photographs_and_labels_ruined_by_jpeg_are_not_guessed_at(scene_set):
    for picture in (scene_set / "images" / "00000.jpg", encoded(regions() * 100, ".jpg")):
        with pytest.raises(InputError, match="ambiguous"):
            to_edges(picture, SIZE)


def test_an_object_that_grows_thin_stays_a_mask():
    read = EdgeReader()
    for width in (60, 12, 6, 3):
        assert read(cv2.rectangle(blank(), (50, 20), (49 + width, 200), 1, -1), SIZE).regions is not None
    assert read(drawing(), SIZE).regions is None


@needs_data
def test_public_boundary_maps_are_edge_maps_also_when_thickened():
    refused = []
    for path in sorted((DATA / "boundaries").rglob("*.png"))[::15]:
        image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        edges = to_edges(path, image.shape[::-1])
        assert edges.regions is None
        assert cKDTree(edges.lines.points).query(np.argwhere(image > image.max() / 2)[:, ::-1])[0].mean() < 1
        try:
            assert to_edges(cv2.dilate(image, np.ones((5, 5))) > 90, image.shape[::-1]).regions is None
        except InputError as error:
            refused.append(error)
    assert len(refused) <= 2


def test_what_find_contours_returns():
    found = cv2.findContours(disc() | cv2.rectangle(blank(), (200, 20), (260, 90), 255, -1), cv2.RETR_LIST, 2)
    expected = [(index, contour[:, 0].tolist(), True) for index, contour in enumerate(found[0])]
    for form in (found, found[0], list(found[0]), [contour.tolist() for contour in found[0]]):
        assert lines_of(to_edges(form, SIZE)) == expected
    assert lines_of(to_edges(found[0][0], SIZE)) == expected[:1]
    assert not len(to_edges(cv2.findContours(blank(), cv2.RETR_LIST, 2), SIZE).lines)


@pytest.mark.parametrize(
    "form",
    [SQUARE, [SQUARE], np.array(SQUARE), np.array([SQUARE], float), [np.array(SQUARE)], {"points": SQUARE}],
)
def test_one_open_line_in_any_nesting(form):
    assert lines_of(to_edges(form, SIZE)) == [(0, SQUARE, False)]


@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_ids_rings_single_points_and_empty_contours(encoding, tmp_path):
    ring = [*SQUARE, SQUARE[0]]
    contours = [
        {"points": []},
        {"points": [[5, 6]], "closed": True},
        {"points": ring, "id": "tür"},
        {"points": ring, "id": "tür", "closed": False},
        {"points": SQUARE, "id": 7, "closed": True, "note": 1},
        {"points": SQUARE, "id": "7"},
    ]
    edges = {"contours": contours}
    if encoding:
        (edges := tmp_path / "a.json").write_text(json.dumps({"contours": contours}, ensure_ascii=False), encoding)
    assert lines_of(to_edges(edges, SIZE)) == [
        (1, [[5, 6]], False),
        ("tür", SQUARE, True),
        ("tür", ring, False),
        (7, SQUARE, True),
        ("7", SQUARE, False),
    ]


def test_earlier_labels_can_be_supplied_again():
    labeler = Labeler("paper")
    labels = [labeler(disc(), edges=[{"points": SQUARE, "closed": True}] * count) for count in (1, 3)][-1]
    expected = [(contour.id, contour.points.tolist(), contour.closed) for contour in labels.contours]
    for form in (labels, labels.contours, list(labels.contours), labels.to_dict()):
        assert lines_of(to_edges(form, SIZE)) == expected


def labelme(**shapes):
    shapes = [{"label": "cup", "group_id": None, "shape_type": kind, "points": at} for kind, at in shapes.items()]
    return {"version": "5.4.1", "shapes": shapes, "imageData": None, "imageWidth": 320, "imageHeight": 240}


def test_labelme_shapes():
    corners = [SQUARE[0], SQUARE[2]]
    document = labelme(polygon=SQUARE, rectangle=corners, line=corners, linestrip=SQUARE, circle=[[99, 99], [99, 129]])
    *straight, (_, circle, closed) = lines_of(to_edges(document, SIZE))
    assert straight == [(0, SQUARE, True), (1, SQUARE, True), (2, corners, False), (3, SQUARE, False)]
    assert closed and len(circle) > 50
    assert np.hypot(*(np.array(circle) - 99).T) == pytest.approx(30, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", b"", "empty"),
        ("a.json", b'{"contours": [{"points": [[1, 2]]', "line 1, column 34"),
        ("a.json", b'{"contours": [{"points": [[1, 2]]}, {"points": [[3, 4], [NaN, 5]]}]}', "contour 1: point 1"),
        ("a.json", b'{"contours": [{"points": [[1, null]]}]}', "contour 0: point 0"),
        ("a.json", b'{"contours": [{"points": [[1e39, 2]]}]}', "contour 0: point 0"),
        ("a.json", b'{"contours": [{"points": [[1, 2], [3]]}]}', r"contour 0: points should be \[x, y\]"),
        ("a.json", b'{"contours": [{"points": [[1, 2, 3], [4, 5, 6]]}]}', r"\[x, y\]"),
        ("a.json", b'{"contours": [{"points": null}]}', r"\[x, y\]"),
        ("a.json", b'{"contours": [{"Points": []}]}', "contour 0: .*points"),
        ("a.json", b'{"contours": [{"points": [], "id": [1]}]}', "contour 0: .*id"),
        ("a.json", b'{"contours": [{"points": [[0.1, 0.2], [0.3, 0.9], [0.7, 0.4]]}]}', "multiply x by 320"),
        ("a.json", b'{"contours": [{"points": [[-1.6e7, 0], [1.6e7, 0], [0, 9]]}]}', "past the limit"),
        ("a.json", b'{"contours": [], "width": 640, "height": 480}', "640x480, but the frame is 320x240"),
        ("a.json", b'{"contours": [], "width": []}', "width"),
        ("a.json", b'{"annotations": []}', '"contours"'),
        ("a.json", b'{"shapes": [3]}', "shape 0"),
        ("a.json", b"7", "not int"),
        ("a.json", b'{"contours": [],}', r"near '.*,}'"),
        ("a.json", b"[" + b'{"points"' * (MAX_CONTOURS + 1), "past the limit"),
        ("a.json", b"[" * 100_000, "nested"),
        ("a.json", json.dumps(labelme(polygon=SQUARE) | {"imageWidth": 240, "imageHeight": 320}).encode(), "upright"),
        ("a.json", json.dumps(labelme(cuboid=SQUARE)).encode(), "export the labels"),
        ("a.json", json.dumps(labelme(mask=SQUARE[:2])).encode(), "shape 0: .*its picture"),
        ("a.txt", b"0 0.5 0.5 0.1 0.1\n0 160 120 30 30", "line 2: .*fractions"),
        ("a.txt", b"some notes", "line 1: .*class and then numbers"),
        ("a.json", json.dumps(labelme(circle=SQUARE)).encode(), "two finite points"),
        ("a.png", encoded(disc()[:100]), "320x100, but the frame is 320x240"),
        ("a.jpg", encoded(disc()[:100], ".jpg"), "320x100, but the frame is 320x240"),
        ("a.png", encoded(disc())[:200], "decoded"),
        ("a.npy", b"\x93NUMPY nothing", ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(name, content, cause, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        to_edges(tmp_path / name, SIZE)


@pytest.mark.parametrize(
    ("edges", "cause"),
    [
        (disc()[:100], "320x100"),
        ([disc()[:100], disc()[:100]], "320x100"),
        (disc() * np.nan, "NaN"),
        (disc() - 99.5, "logits"),
        (disc().astype(np.int64) << 40, "32 bits"),
        (3, "not int"),
        ([[]] * (MAX_CONTOURS + 1), "past the limit"),
        ([np.broadcast_to(np.float32(3), (MAX_CONTOUR_POINTS + 1, 2))], "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_objects_are_refused(edges, cause):
    with pytest.raises(InputError, match=cause):
        to_edges(edges, SIZE)


def test_a_label_image_of_noise_is_refused_at_the_limit():
    with pytest.raises(InputError, match="past the limit"):
        to_edges(np.arange(3000**2, dtype=np.int32).reshape(3000, 3000), (3000, 3000), "labels")


def test_lines_drawn_for_a_larger_frame_are_reported_once(caplog):
    read = EdgeReader()
    with caplog.at_level(logging.WARNING):
        read([SQUARE], SIZE)
        assert not caplog.records
        for _ in range(2):
            read([np.array(SQUARE) * 4], SIZE)
    assert ["outside the 320x240 frame" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("seed", range(5))
def test_every_supplied_vertex_is_published_and_traceable(seed, scene_set):
    rng = np.random.default_rng(seed)
    frame = cv2.resize(cv2.imread(str(scene_set / "images" / "00000.jpg")), None, fx=1 + seed, fy=1 + seed)
    walks = [(rng.normal(0, rng.choice([1, 30]), (rng.integers(1, 90), 2)).cumsum(0) + 150) for _ in range(30)]
    given = {f"c{i}": {"id": f"c{i}", "points": walk, "closed": i % 2 == 0} for i, walk in enumerate(walks)}
    covered = {name: set() for name in given}
    for contour in Labeler("paper")(frame, edges=list(given.values())).contours:
        points, (first, last) = given[contour.origin.contour]["points"], contour.origin.vertices
        rows = (first + np.arange(len(contour.points))) % len(points)
        assert rows[-1] == last
        assert np.array_equal(contour.points, points[rows].astype(np.float32))
        covered[contour.origin.contour] |= set(rows)
    assert all(len(covered[name]) == len(given[name]["points"]) for name in given)


def test_published_pieces_of_a_mask_keep_their_regions(scene_set):
    image = regions()
    for contour in Labeler("paper")(cv2.imread(str(scene_set / "images" / "00000.jpg")), edges=image).contours:
        middle = len(contour.points) // 2
        from_line = left_normals(to_edges([contour.points], SIZE).lines)[middle]
        sides = [
            image[tuple((contour.points[middle] + 2 * side * from_line).round().astype(int)[::-1])] for side in (1, -1)
        ]
        assert sides == [contour.origin.left_region, contour.origin.right_region]


def run(source, edges, out, *options):
    sfg("run", source, "--preset", "paper", "--edges", edges, "--out", out, *options)
    return read_labels(out)


def test_the_command_and_labeler_agree_on_a_folder_of_mixed_kinds(scene_set, tmp_path):
    images = sorted((scene_set / "images").iterdir())
    edges = shutil.copytree(scene_set / "edges", tmp_path / "edges")
    for stem, picture in (("00001", drawing(3)), ("00002", disc()), ("00003", regions())):
        (edges / f"{stem}.json").unlink()
        (edges / f"{stem}.PNG").write_bytes(encoded(picture))
    (edges / "00004.json").write_text(json.dumps(labelme(polygon=SQUARE)))
    paths = sorted(edges.iterdir())
    (edges / "._00000.json").write_bytes(b"\0\5")
    labeler = Labeler("paper")
    expected = [
        labeler(cv2.imread(str(image)), edges=path, name=image.name).to_dict()
        for image, path in zip(images, paths, strict=True)
    ]
    assert run(scene_set / "images", edges, tmp_path / "out") == expected
    assert all(line["contours"] for line in expected)


def test_a_frame_without_edges_stops_the_run_and_keeps_what_came_before(scene_set, tmp_path):
    # As LabelMe leaves them: beside the frames, and only for those that were annotated.
    folder, out = shutil.copytree(scene_set / "images", tmp_path / "frames"), tmp_path / "out"
    for index in range(3):
        (folder / f"{index:05}.json").write_text(json.dumps(labelme(polygon=SQUARE)))
    line = refusal("run", folder, "--preset", "paper", "--edges", folder, "--out", out)
    assert "00003.jpg" in line and "source.missing_edges" in line
    assert len(read_labels(out)) == 3
    lines = run(folder, folder, out, "--set", "source.missing_edges=empty")
    assert [bool(line["contours"]) for line in lines] == [True] * 3 + [False] * 9


def labeler_for(edges, **settings):
    return Labeler(
        "paper", settings={f"source.{key}": value for key, value in {"edges": str(edges), **settings}.items()}
    )


def test_frames_without_edges_can_go_to_the_detector(tmp_path):
    (tmp_path / "other.json").write_text("[]")
    contours = labeler_for(tmp_path, missing_edges="detect")(disc(), name="a.png").contours
    assert len(contours) and contours[0].origin is None


def test_a_video_finds_its_edges_by_frame_number(tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, SIZE, False)
    (folder := tmp_path / "edges").mkdir()
    for number in range(1, 12):
        video.write(disc())
        (folder / f"cam2_{number}.json").write_text(json.dumps([{"id": number, "points": SQUARE}]))
    video.release()
    with pytest.raises(InputError, match=r"numbered 0.*source.edges_start=1"):
        labeler_for(folder)(disc())
    lines = run(tmp_path / "clip.avi", folder, tmp_path / "out", "--set", "source.edges_start=1")
    assert [line["contours"][0]["origin"]["contour"] for line in lines] == list(range(1, 12))


def test_one_file_serves_every_frame_and_is_read_once(tmp_path):
    (path := tmp_path / "a.json").write_text(json.dumps([SQUARE]))
    labeler = labeler_for(path)
    labeler(disc()).contours.points[:] = 0
    path.unlink()
    assert labeler(disc()).contours.points[0].tolist() == SQUARE[0]


def test_folders_that_cannot_be_matched(tmp_path):
    with pytest.raises(InputError, match="don't exist"):
        labeler_for(tmp_path / "nowhere")
    with pytest.raises(InputError, match="holds no edges"):
        labeler_for(tmp_path)
    for name in ("e\u0301.png", "e\u0301.bmp"):
        (tmp_path / name).write_bytes(encoded(disc()))
    with pytest.raises(InputError, match=r"both .*\.bmp and .*\.png match frame \u00e9.jpg"):
        labeler_for(tmp_path)(disc(), name="\u00e9.jpg")


def test_the_examples_in_the_docs(tmp_path):
    assert "255" in doc_examples.run(doc_examples.block("docs/edges.md", "python"), "python", tmp_path)
    doc_examples.run(doc_examples.block("docs/edges.md", "sh"), "sh", tmp_path)
    assert read_labels(tmp_path / "labels.jsonl")[0]["contours"][0]["origin"]["contour"] == 0
