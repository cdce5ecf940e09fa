import gzip
import io
import os
import pickle
import random
import resource
import shutil
import subprocess
import tarfile

import pytest

import unisample as us
from tests.files.server import serving
from unisample.datasets.formats.tar import index as indexing

FORMATS = {"ustar": tarfile.USTAR_FORMAT, "gnu": tarfile.GNU_FORMAT, "pax": tarfile.PAX_FORMAT}


def write(path, members, mode="w", **options):
    """Members are (name, content), or a name that is its own content."""
    with tarfile.open(path, mode, **options) as archive:
        for member in members:
            name, content = (member, os.fsencode(member)) if isinstance(member, str) else member
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


def sample(number):
    content = random.Random(number).randbytes(number * 37 % 1100) + b"\0"
    return {"key": f"{number:04}", "cls": b"%d" % number, "jpg": content}


def shards(folder, count=3, size=5, suffix=".tar", first=0):
    """Writes shards, and returns their rows."""
    folder.mkdir(exist_ok=True)
    rows = [sample(first + number) for number in range(count * size)]
    for number in range(count):
        own = rows[number * size :][:size]
        members = [(f"{row['key']}.{name}", row[name]) for row in own for name in ("jpg", "cls")]
        write(folder / f"s-{number:03}{suffix}", members, f"w:{suffix[5:]}")
    return rows


def unbatched(batches):
    return [
        dict(zip(batch, row, strict=True))
        for batch in batches
        for row in zip(*batch.values(), strict=True)
    ]


def by_key(rows):
    return sorted(rows, key=lambda row: row["key"])


def in_sequence(paths, **options):
    return unbatched(us.ChunkDataset(us.TarDataset(paths, **options), 4, shuffle=False))


def read(path, **options):
    """The rows, which every way of reading must agree on."""
    rows = list(us.TarDataset(path, **options))
    assert rows == in_sequence(path, **options) == in_sequence(path, index=False, **options)
    return rows


def present(rows):
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def by_webdataset(urls):
    import webdataset

    return [
        {"key": row["__key__"]} | {name: row[name] for name in row if not name.startswith("__")}
        for row in webdataset.WebDataset(str(urls), shardshuffle=False)
    ]


@pytest.mark.slow
def test_shards_that_webdataset_wrote(tmp_path):
    import webdataset

    with webdataset.ShardWriter(f"{tmp_path}/s-%03d.tar", maxcount=4, verbose=0) as writer:
        for n in range(10):
            writer.write({"__key__": f"a/{n}", "cls": n, "json": {"n": n}, "bin": bytes(n * 256)})
    pattern = f"{tmp_path}/s-{{000..002}}.tar"
    assert read(pattern) == read(tmp_path) == read(tmp_path / "*.tar") == by_webdataset(pattern)


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMATS)
def test_names_mean_what_they_do_to_webdataset(tmp_path, form):
    long = "d" * 120 + "/" + "n" * (90 if form == "ustar" else 300)
    names = ["a/b.seg.png", "a/b.JPG", "v1.0/c.jpg", "v1.0/README", "./d.jpg", "猫 1.jpg", "__x__"]
    names += ["__meta__/e.json", f"{long}.jpg", f"{long}.cls", "f" * 96 + ".jpg", "g.", "__h.jpg"]
    names += ["twice.jpg", "twice.cls", "between.jpg", "twice.jpg", os.fsdecode(b"caf\xe9.jpg")]
    path = write(tmp_path / "a.tar", names, format=FORMATS[form], pax_headers={"comment": "x"})
    assert present(read(path)) == by_webdataset(path)


@pytest.mark.parametrize("form", ["gnu", "oldgnu", "posix", "ustar", "v7"])
def test_a_folder_that_gnu_tar_packed(tmp_path, form):
    stem = "d/" + "n" * (150 if form in ("gnu", "oldgnu", "posix") else 5)
    files = {"d/a.jpg": b"A", f"{stem}.jpg": b"B", "d/a.cls": b"1", f"{stem}.cls": b"2"}
    files |= {"d/._a.jpg": b"", "d/.DS_Store": b"", "d/__MACOSX/z.jpg": b""}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "d/e.x").mkdir()
    (tmp_path / "d/e.x/c.jpg").hardlink_to(tmp_path / f"{stem}.jpg")
    (tmp_path / "d/e.x/c.cls").symlink_to(f"../../{stem}.cls")
    order = ["d", "d/e.x", "d/e.x/c.cls", *files, "d/e.x/c.jpg"]
    command = ["tar", "cf", "a.tar", f"--format={form}", "--no-recursion", *order]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert read(tmp_path / "a.tar") == [
        {"key": "d/e.x/c", "cls": b"2", "jpg": b"B"},
        {"key": "d/a", "cls": b"1", "jpg": b"A"},
        {"key": stem, "cls": b"2", "jpg": b"B"},
    ]


@pytest.mark.parametrize("form", ["gnu", "posix"])
@pytest.mark.parametrize("fault", ["--dereference", "--sparse"])
def test_members_with_no_content_in_place_are_refused(tmp_path, form, fault):
    if fault == "--sparse":
        with open(tmp_path / "a.jpg", "wb") as file:
            file.truncate(1 << 20)
    else:
        (tmp_path / "a.jpg").symlink_to("elsewhere.jpg")
    subprocess.run(["tar", "cSf", "a.tar", f"--format={form}", "a.jpg"], cwd=tmp_path, check=True)
    with pytest.raises(ValueError, match=rf"a\.tar: 'a\.jpg' .*{fault}"):
        us.TarDataset(tmp_path / "a.tar")


@pytest.mark.parametrize("form", ["gnu", "pax"])
def test_members_past_a_huge_one(tmp_path, form):
    huge = tarfile.TarInfo("a.bin")
    huge.size = 1 << 33
    with open(tmp_path / "a.tar", "wb") as file:
        file.write(huge.tobuf(FORMATS[form]))
        file.seek(huge.size, 1)  # a hole, which takes no room
        file.write(write(tmp_path / "rest", ["a.cls"]).read_bytes())
    assert list(us.TarDataset(tmp_path / "a.tar", ["cls"])) == [{"cls": b"a.cls"}]


def test_columns_and_missing_fields(tmp_path):
    path = write(tmp_path / "a.tar", [("a.jpg", b""), ("a.cls", b"7"), ("b.PNG", b"p")])
    assert read(path) == [
        {"key": "a", "cls": b"7", "jpg": b"", "png": None},
        {"key": "b", "cls": None, "jpg": None, "png": b"p"},
    ]
    assert read(path, columns=["cls"]) == [{"cls": b"7"}, {"cls": None}]
    assert read(path, columns=["key"]) == [{"key": "a"}, {"key": "b"}]
    assert us.TarDataset(path).where(1) == f"{path}: b.PNG"
    for index in (True, False):
        with pytest.raises(ValueError, match=r"'jpeg', but .* \['key', 'cls', 'jpg', 'png'\]"):
            in_sequence(path, columns=["jpeg"], index=index)


def test_names_that_clash(tmp_path):
    with pytest.raises(ValueError, match=r"'a\.jpg' and 'a\.JPG' are both"):
        us.TarDataset(write(tmp_path / "a.tar", ["a.jpg", "a.JPG"]))
    with pytest.raises(ValueError, match=r"columns=\['key', 'jpg'\]"):
        us.TarDataset(write(tmp_path / "b.tar", ["a.jpg", "a.key"]))
    assert read(tmp_path / "b.tar", columns=["key", "jpg"]) == [{"key": "a", "jpg": b"a.jpg"}]


def test_empty_shards(tmp_path):
    rows = shards(tmp_path)
    write(tmp_path / "s-001.tar", [])
    assert read(tmp_path) == rows[:5] + rows[10:]
    assert len(us.TarDataset(tmp_path / "s-001.tar")) == 0


def test_labels_as_numbers_in_views(tmp_path):
    shards(tmp_path)
    data = us.TarDataset(tmp_path).map(int, columns="cls")
    assert data[[14, 0, 14]]["cls"].tolist() == [14, 0, 14]
    parts = data.random_split([2, 1])
    assert sorted(row["cls"] for part in parts for row in part) == list(range(15))


def test_a_shard_that_is_cut_anywhere_is_refused(tmp_path):
    whole = write(tmp_path / "a.tar", [("é.jpg", bytes(1500)), "b.jpg"]).read_bytes()
    end = whole.rindex(b"b.jpg") + 512 + 1024
    for size in range(0, end, 256):
        (tmp_path / "a.tar").write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"a\.tar: it is cut short"):
            us.TarDataset(tmp_path)
        with pytest.raises(ValueError, match=r"a\.tar: it is cut short"):
            in_sequence(tmp_path, index=False)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda b: b[:1024] + b"x" + b[1025:], "byte 1024, after 'a.jpg', is damaged"),
        (lambda b: b[:1024] + bytes(1024) + b[2048:], "past the end mark"),
        (lambda b: b[:1024] + bytes(5 << 20), "past the end mark"),
        (lambda b: b + b, "past the end mark"),
        (lambda b: b"<html>" * 100, "no tar file"),
    ],
)
def test_a_damaged_shard_is_refused(tmp_path, damage, message):
    path = write(tmp_path / "a.tar", ["a.jpg", "b.jpg", "c.jpg"])
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        us.TarDataset(path)


@pytest.mark.parametrize("change", ["cut", "content", "names with the old time"])
def test_a_shard_that_changes_while_open_is_refused(tmp_path, change):
    path = write(tmp_path / "a.tar", [("a.cls", b"1"), ("b.cls", b"2")])
    os.utime(path, (1, 1))
    data = us.TarDataset(path)
    if change == "cut":
        os.truncate(path, 1024)
    elif change == "content":
        write(path, [("a.cls", b"1"), ("b.cls", b"3")])
    else:
        os.utime(write(path, [("b.cls", b"2"), ("a.cls", b"1")]), (1, 1))
    with pytest.raises(ValueError, match=r"(?s)a\.tar: it has .* since.*row at index 1"):
        data[1]


def test_a_new_mode_is_no_change(tmp_path):
    rows, data = shards(tmp_path), us.TarDataset(tmp_path)
    (tmp_path / "s-000.tar").chmod(0o400)
    assert list(data) == rows


def test_each_shard_is_indexed_once(tmp_path, monkeypatch):
    rows, built, build = shards(tmp_path), [], indexing._build
    us.TarDataset(tmp_path)
    monkeypatch.setattr(indexing, "_build", lambda shard: built.append(shard) or build(shard))
    assert (list(us.TarDataset(tmp_path)), built) == (rows, [])
    rows[:5] = shards(tmp_path, 1, 9, first=100)
    assert (list(us.TarDataset(tmp_path)), len(built)) == (rows, 1)


@pytest.mark.parametrize("suffix", [".tar.gz", ".tar.bz2", ".tar.xz"])
def test_compressed_shards_are_read_in_sequence(tmp_path, suffix):
    rows = shards(tmp_path, suffix=suffix)
    assert in_sequence(tmp_path, index=False) == rows
    with pytest.raises(ValueError, match=r"is compressed.*index=False"):
        us.TarDataset(tmp_path)
    with pytest.raises(TypeError, match="give it to ChunkDataset"):
        us.Loader(us.TarDataset(tmp_path, index=False), 2)
    last = tmp_path / f"s-002{suffix}"
    last.write_bytes(last.read_bytes()[:-2])
    with pytest.raises(ValueError, match="s-002"):
        in_sequence(tmp_path, index=False)


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["threads", "fork", "spawn"])
@pytest.mark.parametrize("remote", [False, True])
def test_workers(tmp_path, workers, remote):
    rows = shards(tmp_path)
    with serving(tmp_path) as server:
        data = us.TarDataset(f"{server.url if remote else tmp_path}/s-{{000..002}}.tar")
        found = unbatched(us.Loader(data, 4, shuffle=True, num_workers=2, workers=workers))
        assert found == unbatched(us.Loader(pickle.loads(pickle.dumps(data)), 4, shuffle=True))
    assert by_key(found) == rows != found


@pytest.mark.slow
def test_more_shards_than_file_descriptors(tmp_path):
    rows, limits = shards(tmp_path, 300, 1), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 60, limits[1]))
    try:
        assert by_key(unbatched(us.Loader(us.TarDataset(tmp_path), 300, shuffle=True))) == rows
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize(
    "make",
    [
        lambda path: us.Loader(us.TarDataset(path), 4, shuffle=True),
        lambda path: us.ChunkDataset(us.TarDataset(path), 4),
        lambda path: us.ChunkDataset(us.TarDataset(path, index=False), 4),
    ],
    ids=["random", "chunks", "unindexed"],
)
def test_a_state_fits_a_copy_but_not_other_shards(tmp_path, make):
    shards(tmp_path / "one")
    batches = iter(loader := make(tmp_path / "one"))
    next(batches), next(batches)
    state = loader.state_dict()
    resumed = make(shutil.copytree(tmp_path / "one", tmp_path / "two", copy_function=shutil.copy))
    resumed.load_state_dict(state)
    assert unbatched(resumed) == unbatched(batches)
    shards(tmp_path / "two", 1, first=100)
    with pytest.raises(ValueError, match=r"split is|s-000\.tar has changed"):
        make(tmp_path / "two").load_state_dict(state)


def test_indexed_chunks_shard_over_ranks(tmp_path):
    rows, data = shards(tmp_path, 3, 4), us.ChunkDataset(us.TarDataset(tmp_path), 2)
    ranks = [unbatched(us.Loader(data, num_replicas=2, rank=rank)) for rank in range(2)]
    assert by_key(ranks[0] + ranks[1]) == rows


@pytest.mark.slow
@pytest.mark.parametrize("etags", [True, False])
def test_over_http(tmp_path, etags):
    rows = shards(tmp_path, 2)
    with serving(tmp_path, etags=etags) as server:
        urls = f"{server.url}/s-{{000..001}}.tar?signature=secret"
        data = us.TarDataset(urls)
        assert (data[7], len(server.ranges_sent)) == (rows[7], 1)
        assert server.ranges_sent[0] < len(rows[7]["jpg"]) + 2048
        assert read(urls) == rows
        assert "secret" not in f"{us.ChunkDataset(data, 2).state_dict()} {data.where(0)}"
        rows[:5] = shards(tmp_path, 1, first=1)
        with pytest.raises(ValueError, match="it has changed"):
            data[0]
        assert list(us.TarDataset(urls)) == rows


@pytest.mark.slow
def test_a_server_without_ranges_serves_chunks(tmp_path):
    rows = shards(tmp_path, 1, suffix=".tar.gz") + shards(tmp_path, 1)
    with serving(tmp_path, ranges=False) as server:
        assert in_sequence(f"{server.url}/s-000.{{tar,tar.gz}}", index=False) == rows
        with pytest.raises(ValueError, match="read whole files with ChunkDataset"):
            us.TarDataset(f"{server.url}/s-000.tar")[1]
        with pytest.raises(FileNotFoundError, match="s-001"):
            us.TarDataset(f"{server.url}/s-{{000..001}}.tar")


def test_other_fsspec_urls(tmp_path):
    rows = shards(tmp_path / "all")
    archive = shutil.make_archive(tmp_path / "all", "zip", tmp_path / "all")
    assert read(f"zip://*.tar::{archive}") == rows


def test_the_limit_on_unpacking_can_be_set(tmp_path):
    (path := tmp_path / "a.tgz").write_bytes(gzip.compress(bytes(10240)))
    assert us.TarDataset(path, index=False, max_unpacked=10240).read_chunk(0) == {"key": []}
    with pytest.raises(ValueError, match=r"a\.tgz: .* 10,239 bytes; .* max_unpacked="):
        us.TarDataset(path, index=False, max_unpacked=10239).read_chunk(0)


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("size", [10, (1 << 20) + 1])
def test_a_state_refuses_other_bytes_under_the_same_headers(tmp_path, size, index):
    def loader(byte):
        path = write(tmp_path / f"{byte[0]}.tar", [("0.npy", byte * size)])
        data = us.TarDataset(path.replace(tmp_path / "a.tar"), index=index)
        return us.Loader(data, 1) if index else us.ChunkDataset(data, 1)

    state = loader(b"a").state_dict()
    loader(b"a").load_state_dict(state)
    with pytest.raises(ValueError, match=r"same files|a\.tar has changed"):
        loader(b"b").load_state_dict(state)
