"""What a failed download gives in place of a file, where any bytes would pass for data."""

from unisample.files.paths import File

_POINTER = b"version https://git-lfs"
_PAGE_STARTS, _PAGE_SUFFIXES = (b"<!doctype html", b"<html"), (".html", ".htm")


def refuse_stand_in(file: File, head: bytes) -> None:
    if head.startswith(_POINTER):
        raise ValueError("it is only a Git LFS pointer; fetch the file with git lfs pull")
    is_page = file.is_http and head.lstrip().lower().startswith(_PAGE_STARTS)
    if is_page and not file.plain_path.endswith(_PAGE_SUFFIXES):
        raise ValueError(
            "its server has sent a web page, such as a listing, a preview or a login form; pass "
            "the URL of the raw file, or end a folder's URL with /"
        )
