import io
import struct
import uuid
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFile, ImageOps

from tests.vision.pictures import by_pillow, encode, exif, gap, noise, photo, rng
from unisample import vision
from unisample.vision import ImageError, decode
from unisample.vision.decoding import open_mask
from unisample.vision.jpeg import Jpeg

PIXELS = photo(70, 90)
IMAGE = Image.fromarray(PIXELS)
JPEGS = {
    "4:2:0": encode(PIXELS),
    "4:2:2": encode(PIXELS, subsampling=1),
    "4:4:4": encode(PIXELS, subsampling=0),
    "progressive": encode(PIXELS, progressive=True),
    "restarts": encode(PIXELS, restart_marker_rows=1),
    "grey": encode(IMAGE.convert("L")),
    "CMYK": encode(IMAGE.convert("CMYK")),
    "RGB": encode(PIXELS, keep_rgb=True),
    "two pictures": encode(IMAGE, "MPO", save_all=True, append_images=[IMAGE.rotate(90)]),
    "data after the end": encode(PIXELS) + b"\0\xff\xd8 video",
    "padding before the end": encode(PIXELS)[:-2] + bytes(40) + b"\xff\xd9",
    "restarts and padding": encode(PIXELS, restart_marker_rows=1)[:-2] + bytes(40) + b"\xff\xd9",
    "a comment before the end": encode(PIXELS)[:-2] + b"\xff\xfe\0\4hi\xff\xd9",
    "junk between segments": encode(PIXELS).replace(b"\xff\xdb", b"junk\xff\xff\xdb", 1),
    "a thumbnail in a comment": encode(PIXELS, comment=encode(noise(8, 8))),
    "a scan header of zeros": encode(PIXELS).replace(b"\3\x11\0\x3f\0", b"\3\x11\0\0\0"),
    "unknown JFIF version": encode(PIXELS).replace(b"JFIF\0\x01", b"JFIF\0\x07"),
}


@pytest.mark.parametrize("kind", JPEGS)
def test_a_jpeg_has_pillows_pixels(kind):
    data, expected = JPEGS[kind], by_pillow(JPEGS[kind])
    assert gap(decode(data), expected) == 0
    for rows in range(1, 71):
        assert gap(Jpeg(data, False).decode(rows)[0][:rows], expected[:rows]) == 0


@pytest.mark.parametrize("reduction", [2, 4, 8])
def test_stopping_early_changes_no_scaled_pixel(reduction):
    jpeg = Jpeg(encode(noise(133, 77)), False)
    whole, used = jpeg.decode(133, reduction)
    assert (used, whole.shape) == (reduction, (-(-133 // reduction), -(-77 // reduction), 3))
    for rows in range(1, 133):
        needed = -(-rows // reduction)
        assert gap(jpeg.decode(rows, reduction)[0][:needed], whole[:needed]) == 0


@pytest.mark.parametrize("restarts", [0, 1])
def test_rows_below_the_crop_are_not_decoded_a_second_time(restarts):
    data = encode(noise(70, 91), restart_marker_rows=restarts, comment=uuid.uuid4().hex)
    assert [len(Jpeg(data, False).decode_checked(10, 1)[0]) for _ in range(3)] == [70, 12, 12]


@pytest.mark.parametrize("reduction", [1, 2, 4, 8])
@pytest.mark.parametrize("kind", JPEGS)
def test_a_file_that_is_known_gives_the_same_pixels(kind, reduction):
    whole, used = Jpeg(JPEGS[kind], False).decode(70, reduction)
    for rows in [1, *range(1, 71)]:
        pixels, factor = Jpeg(JPEGS[kind], False).decode_checked(rows, reduction)
        assert factor == used
        assert np.array_equal(pixels[: -(-rows // used)], whole[: -(-rows // used)])


@pytest.mark.parametrize("filler", [b"", bytes(512)], ids=["dropped", "zeroed"])
def test_a_lost_sector_fails_whatever_the_crop(filler):
    sound = encode(photo(400, 200), quality=75)
    damaged = sound[:1024] + filler + sound[1536:]
    crop = vision.RandomCrop(16)
    for seed in range(20):
        assert crop(sound, rng(seed)).shape == (16, 16, 3)
        with pytest.raises(ImageError, match="damaged"):
            crop(damaged, rng(seed))


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *[("PNG", mode) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")],
        *[("TIFF", mode) for mode in ("L", "P", "RGBA", "CMYK")],
        *[("BMP", "P"), ("BMP", "RGB"), ("WEBP", "RGB"), ("WEBP", "RGBA"), ("GIF", "P")],
        *[("PPM", "RGB"), ("PPM", "L")],
    ],
)
def test_other_formats_become_rgb(kind, mode):
    data = encode(IMAGE.convert(mode), kind)
    pixels = decode(data)
    assert gap(pixels, by_pillow(data)) == 0
    assert pixels.flags.writeable
    assert pixels.flags.c_contiguous


@pytest.mark.filterwarnings("error")
def test_a_palette_with_transparency():
    image = IMAGE.convert("P")
    data = encode(image, "PNG", transparency=bytes(range(200)))
    assert gap(decode(data), image.convert("RGB")) == 0


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_are_scaled_and_not_clipped(kind):
    grey = PIXELS[..., :1]
    data = encode(Image.fromarray(grey[..., 0].astype(np.uint16) * 257), kind)
    assert gap(decode(data), grey.repeat(3, 2)) == 0


def test_floats_have_no_set_range():
    with pytest.raises(ImageError, match="no set range"):
        decode(encode(IMAGE.convert("F"), "TIFF"))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_upright_by_exif(kind, orientation):
    data = encode(PIXELS, kind, exif=exif(orientation))
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))
    assert gap(decode(data), expected) == 0
    steps = [
        vision.RandomHorizontalFlip(),
        vision.RandomCrop((50, 60)),
        vision.RandomVerticalFlip(),
    ]
    steps += [vision.Resize((33, 44)), vision.RandomCrop((20, 30))]
    pipeline = vision.Compose(steps, approximate=False)
    for seed in range(4):
        assert gap(pipeline(data, rng(seed)), pipeline(expected, rng(seed))) <= 1


def test_a_damaged_exif_block_turns_nothing():
    block = exif(6).tobytes()
    for length in range(7, 22):
        assert decode(encode(PIXELS, exif=block[:length])).shape == PIXELS.shape


@pytest.mark.parametrize("tolerant_pillow", [False, True])
@pytest.mark.parametrize("kind", ["4:2:0", "progressive", "restarts", "CMYK", "grey"])
def test_a_cut_jpeg_fails_whatever_the_crop(kind, tolerant_pillow, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", tolerant_pillow)
    data = JPEGS[kind]
    for length in range(3, len(data), 37):
        with pytest.raises(ImageError, match="cut short"):
            vision.CenterCrop(4)(data[:length])


@pytest.mark.parametrize("kind", [kind for kind in JPEGS if kind != "two pictures"])
def test_a_cut_jpeg_that_was_given_an_end_fails(kind):
    data = JPEGS[kind]
    scan = data.rindex(b"\xff\xda")
    with pytest.raises(ImageError, match="cut short"):
        decode(data[: (scan + len(data)) // 2] + b"\xff\xd9")


@pytest.mark.parametrize("hole", [slice(900, -2), slice(900, 1200)])
def test_zeros_among_restart_markers_fail(hole):
    data = bytearray(JPEGS["restarts"])
    data[hole] = bytes(len(data[hole]))
    with pytest.raises(ImageError, match="damaged"):
        decode(data)


def test_an_orientation_in_xmp_counts_where_exif_has_none():
    xmp = b'<rdf:Description tiff:Orientation="6"/>'
    for kind in "JPEG", "WEBP":
        assert decode(encode(PIXELS, kind, xmp=xmp)).shape == (90, 70, 3)
        assert decode(encode(PIXELS, kind, xmp=xmp, exif=exif(3))).shape == (70, 90, 3)


@pytest.mark.parametrize("tolerant_pillow", [False, True])
@pytest.mark.parametrize("kind", ["PNG", "BMP", "WEBP", "TIFF", "GIF"])
def test_other_cut_files_fail(kind, tolerant_pillow, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", tolerant_pillow)
    data = encode(PIXELS, kind)
    assert decode(data).shape == PIXELS.shape
    with pytest.raises(ImageError):
        decode(data[: len(data) // 2])


@pytest.mark.parametrize("data", [b"", b"<html>Not found</html>", b"%!PS-Adobe-3.0 EPSF-3.0\n"])
def test_what_is_no_image(data):
    with pytest.raises(ImageError, match="not an image"):
        decode(data)


def _png_header(side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT") + chunk(b"IEND")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_too_many_pixels_are_refused_before_decoding():
    huge = JPEGS["4:2:0"].replace(struct.pack(">HH", 70, 90), struct.pack(">HH", 60000, 60000))
    for data in huge, _png_header(10_000), _png_header(100_000):
        with pytest.raises(ImageError, match="max_pixels"):
            decode(data)
    with pytest.raises(ImageError, match="90 x 70 pixels, past the limit of 6,299"):
        vision.Compose([], max_pixels=6299)(JPEGS["4:2:0"])


@pytest.mark.parametrize("kind", ["4:2:0", "progressive", "CMYK"])
def test_damage_gives_an_image_or_an_image_error(kind):
    random, outcomes = rng(), set()
    for _ in range(300):
        data = np.frombuffer(JPEGS[kind], np.uint8).copy()
        data[random.integers(3, 700, 3)] = random.integers(0, 256, 3)
        try:
            outcomes.add(decode(data, max_pixels=10**6).ndim)
        except ImageError:
            outcomes.add("refused")
    assert outcomes == {3, "refused"}


@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2"])
@pytest.mark.parametrize(
    "layout", [{}, {"tile": (32, 32)}, {"rowsperstrip": 9}, {"compression": "zlib"}]
)
@pytest.mark.parametrize("channels", [3, 4])
def test_a_tiff_of_separate_planes(dtype, layout, channels):
    stored = np.dstack([PIXELS, noise(70, 90)]).transpose(2, 0, 1)[:channels].astype(dtype)
    stored[...] = stored << 8 * (stored.itemsize - 1)
    tifffile.imwrite(
        file := io.BytesIO(), stored, photometric="rgb", planarconfig="separate", **layout
    )
    assert gap(decode(file.getvalue()), PIXELS) == 0


@pytest.mark.parametrize("dtype", ["u1", "<u2"])
def test_a_tiff_in_which_zero_is_white(dtype):
    stored = np.array([[0, np.iinfo(dtype).max]], dtype)
    tifffile.imwrite(file := io.BytesIO(), stored, photometric="miniswhite")
    assert decode(file.getvalue()).tolist() == [[[255] * 3, [0] * 3]]


def test_deep_jpeg_2000_is_white_or_refused():
    def white(channels):
        return cv2.imencode(".jp2", np.full((64, 64, channels), 65535, np.uint16))[1].tobytes()

    assert decode(white(1)).min() == 255
    with pytest.raises(ImageError, match="8 bits a channel, got 16"):
        decode(white(3))


def test_a_tensor_of_bytes_is_a_file():
    import torch

    data = JPEGS["4:2:0"]
    assert gap(decode(torch.tensor(list(data), dtype=torch.uint8)), by_pillow(data)) == 0


def test_a_tiff_of_signed_bytes_is_refused():
    tifffile.imwrite(file := io.BytesIO(), np.array([[-128, 0, 127]], np.int8))
    with pytest.raises(ImageError, match="signed values"):
        decode(file.getvalue())


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".ppm"])
def test_a_mask_of_deep_colour_is_refused(suffix):
    shallow, deep = (np.full((4, 5, 3), 7, dtype) for dtype in (np.uint8, np.uint16))
    assert (open_mask(cv2.imencode(suffix, shallow)[1], None) == 7).all()
    with pytest.raises(ImageError, match="8 bits in each"):
        open_mask(cv2.imencode(suffix, deep)[1], None)
