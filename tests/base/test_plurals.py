from goodtake.base.plurals import counted


def test_only_one_is_singular():
    assert [counted(count, "cell") for count in (0, 1, 1200)] == ["0 cells", "1 cell", "1,200 cells"]
    assert [counted(count, "copy is", "copies are") for count in (1, 2)] == ["1 copy is", "2 copies are"]
