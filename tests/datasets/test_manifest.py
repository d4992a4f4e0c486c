import unicodedata

import pytest

from ml_backend.errors import ReidError
from tests.support.files import folder_of

CLEAN = "path,identity,camera\ncrops/a.jpg,007,1\ncrops/é b.jpg,12,door\ncrops/c.jpg,,2\n"


@pytest.fixture
def manifest(tmp_path, read):
    folder_of(tmp_path / "crops", "a.jpg", "é b.jpg", "c.jpg")

    def rows(text, encoding="utf-8"):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return [(record.path.name, record.person, record.camera) for record in read(tmp_path).pool]

    return rows


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("path,identity,camera", "File Name,Person_ID,CAM"),
        "Crops of March; by image,,\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("crops/", ".\\crops\\"),
        CLEAN.replace("crops/", "C:\\Users\\me\\crops\\"),
        CLEAN.replace("12,", "12.0,").replace(",,2", ",-1,2.0"),
        CLEAN.replace("007", "'007"),
        unicodedata.normalize("NFD", CLEAN),
    ],
)
def test_a_manifest_as_people_save_it(manifest, text):
    assert manifest(text) == [("a.jpg", "007", "1"), ("é b.jpg", "12", "door"), ("c.jpg", None, "2")]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (CLEAN.replace("12", "7"), "“007” and “7” .* could be one person or two"),
        (CLEAN.replace("identity", "id"), "could number people or rows"),
        (CLEAN.replace("camera", "Identity"), "two columns called identity"),
        (CLEAN.replace("12", "Smith, Ann"), "Line 3 .* more cells"),
        (CLEAN.replace("12", '"12'), "not valid CSV"),
        (CLEAN.replace("camera", "split"), "Line 2 .* the split “1”"),
    ],
)
def test_what_is_ambiguous_gets_a_message(manifest, text, reason):
    with pytest.raises(ReidError, match=reason):
        manifest(text)


def test_a_column_that_may_hold_the_people_is_not_dropped_in_silence(manifest, read):
    manifest(CLEAN.replace("identity", "Individual"))
    assert "individual" in read.skipped[0][0]


def test_another_encoding_is_named(manifest):
    with pytest.raises(ReidError, match="CSV UTF-8"):
        manifest(CLEAN, "cp1252")


def test_a_missing_file_is_listed_and_skipped(manifest, read):
    assert len(manifest(CLEAN + "crops/gone.jpg,1,1")) == 3
    assert [(what[:6], why) for what, why in read.skipped] == [("line 5", "there is no such file")]
