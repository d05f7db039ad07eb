def cut_cells(data: bytes, delimiter: bytes, width: int, /) -> tuple[bytes, bytes] | None:
    """The offsets and the bytes of an Arrow `large_string` array, with the cells of one column after another.

    None unless each line ends in a line feed and has `width` cells, two or more, without quotes or carriage returns.
    """
