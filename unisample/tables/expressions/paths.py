"""Folders as syntax. One framework takes a dataset's own folder, and another the one above it."""

import ast


def inside(folder: ast.expr, part: ast.expr) -> ast.expr:
    """The path of `part` in the folder."""
    return _joined([*_pieces(folder), "/", *_pieces(part)])


def outside(folder: ast.expr, part: ast.expr) -> ast.expr:
    """The folder less `part`, if it is written as ending in it, or else the folder itself."""
    match _pieces(folder), part:
        case [*start, str(end)], ast.Constant(str(name)) if end.endswith(f"/{name}"):
            return _joined([*start, end.removesuffix(f"/{name}")])
    return folder


def _pieces(node: ast.expr) -> list[str | ast.expr]:
    """A path's texts and computed values, less a slash at its end."""
    pieces: list[str | ast.expr] = []
    for piece in node.values if isinstance(node, ast.JoinedStr) else [node]:
        match piece:
            case ast.Constant(str(text)) | ast.FormattedValue(ast.Constant(str(text)), -1, None):
                pieces.append(text or ".")
            case ast.FormattedValue():
                pieces.append(piece)
            case _:
                pieces.append(ast.FormattedValue(piece, -1))
    if pieces and isinstance(pieces[-1], str):
        pieces[-1] = pieces[-1].removesuffix("/")
    return pieces


def _joined(pieces: list[str | ast.expr]) -> ast.expr:
    values: list[ast.expr] = []
    for piece in filter(None, pieces):
        match piece, values:
            case str(text), [*_, ast.Constant(str(before))]:
                values[-1] = ast.Constant(before + text)
            case _:
                values.append(ast.Constant(piece) if isinstance(piece, str) else piece)
    match values:
        case []:
            return ast.Constant("/")
        case [ast.Constant() as only] | [ast.FormattedValue(only, -1, None)]:
            return only
    return ast.JoinedStr(values)
