import pytest

from tbbridge.storage.locations import base_name, identity, join, normalise, parent, redact, segments, without_secrets


@pytest.mark.parametrize(
    ("folder", "name", "joined"),
    [
        ("s3://bucket/logs", "run", "s3://bucket/logs/run"),
        ("s3://bucket/logs", "ns::run", "s3://bucket/logs/ns::run"),
        ("s3://bucket/logs", "why?.csv", "s3://bucket/logs/why?.csv"),
        ("zip://::runs.zip", "lr[0]@1", "zip://lr[0]@1::runs.zip"),
        ("zip://a::s3://bucket/runs.zip", "ns::run", "zip://a/ns::run::s3://bucket/runs.zip"),
        ("http://[::1]:8000/logs", "train%loss 2", "http://[::1]:8000/logs/train%25loss%202"),
        ("https://host/logs?token=a/b", "run", "https://host/logs/run?token=a/b"),
    ],
)
def test_names_join_and_come_apart_again(folder, name, joined):
    assert join(folder, name) == joined
    assert parent(joined) == folder
    assert base_name(joined) == name
    assert segments(joined) == (*segments(folder), name)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql://ann:hunter2@db:5432/mlflow", "postgresql://db:5432/mlflow"),
        ("postgresql://ann:hun@ter2@db/mlflow", "postgresql://db/mlflow"),
        ("s3://KEY:se/cr/et@bucket/logs", "s3://bucket/logs"),
        ("https://host/a.csv?X-Amz-Signature=abc", "https://host/a.csv"),
        ("zip://x::https://ann:pw@host/a.zip?sig=abc", "zip://x::https://host/a.zip"),
        ("http://host:8000/runs/Acc@1.txt", "http://host:8000/runs/Acc@1.txt"),
        ("s3://bucket/runs/Acc@1.txt", "s3://bucket/runs/Acc@1.txt"),
    ],
)
def test_credentials_are_taken_out_and_nothing_else(url, shown):
    assert redact(f"cannot reach {url} today") == f"cannot reach {shown} today"


def test_credentials_quoted_outside_a_url_are_taken_out():
    message = without_secrets("bad name 'KEYID:p@ssword', token abcdef", "s3://KEYID:p%40ssword@bucket?token=abcdef")
    assert "ssword" not in message
    assert "abcdef" not in message


def test_a_file_url_is_the_file(tmp_path):
    path = tmp_path / "my runs" / "100%.csv"
    assert normalise(path.as_uri()) == str(path)
    assert identity(path.as_uri()) == identity(str(path))
