import pytest

from bfr.inputs.labels import read_labels, read_scheme
from bfr_core.errors import InputError
from bfr_core.settings import LayerSettings


def read(tmp_path, content, **settings):
    (tmp_path / "labels.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    rows = read_labels(LayerSettings(str(tmp_path / "labels.csv"), **settings)).rows
    return dict(zip(rows["id"], rows["label"], strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "id,label\n007,жилой дом\nNA,商业\n",
        "\ufeffID;Label\r\n007;Жилой  Дом\r\n;\r\n\r\nNA;商业",
        'Survey, spring\n\nlabel\tnote\tid\t\nжилой дом\t"a\nb"\t007\n 商业 \t\tNA\t\n',
        'sep=|\n"id"|"label"\n"007"|"жилой дом"\nNA|商业||\n',
        'id, label\r007, "жилой дом"\rNA, 商业\r',
    ],
)
def test_labels_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == {"007": "жилой дом", "NA": "商业"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,label\n", "has no rows"),
        ("id,colour\n1,red\n", "no column"),
        ("id,label\n1,shop,flat\n", "line 2: more cells"),
        ('id,label\n1,"shop\n2,flat\n', "line 2: a quote"),
        ("id,label\n1,商业\n".encode("gbk"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, message):
    with pytest.raises(InputError, match=f"labels.csv.*{message}"):
        read(tmp_path, content)


def test_another_encoding_can_be_named(tmp_path):
    assert read(tmp_path, "id,label\n1,商业\n".encode("gbk"), encoding="gbk") == {"1": "商业"}


def test_a_users_scheme_keeps_its_order_and_may_have_classes_with_no_kind(tmp_path):
    (tmp_path / "own.csv").write_text("Kind;Class\nshop;Work\nhome;Sleep\nhotel;sleep\n;ruin\n")
    scheme = read_scheme(str(tmp_path / "own.csv"))
    assert scheme.classes == ("work", "sleep", "ruin")
    assert scheme.class_of == {"shop": "work", "home": "sleep", "hotel": "sleep"}
