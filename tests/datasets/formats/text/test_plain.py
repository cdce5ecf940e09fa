import unisample as us


def test_blank_lines_are_rows_unless_skipped(write, blocks):
    path = write("a.txt", " a \n\n \t\nb\r\n\r\nc\n")
    assert [row["text"] for row in us.TextDataset(path)] == [" a ", "", " \t", "b", "", "c"]
    data = us.TextDataset(path, skip_blank=True)
    assert [row["text"] for row in data] == [" a ", "b", "c"]
    assert data.where(2) == f"{path}, line 6"


def test_a_subclass_may_redefine_a_row(write):
    class Upper(us.TextDataset):
        def get(self, index):
            return super().get(index)["text"].upper()

    data = Upper(write("a.txt", "a\nb\n"))
    assert list(data) == us.Loader(data, 2).peek() == ["A", "B"]
