import io
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from model_files import listing, pack, unpack
from samples import as_classes, mixed_table

import stagewise
from stagewise import BoostClassifier, BoostRegressor

X, Y = mixed_table(0, 300)


@pytest.fixture
def saved(tmp_path):
    model = BoostClassifier(n_estimators=2, max_depth=2).fit(X, Y > 0)
    model.save(path := tmp_path / "model.stagewise")
    return path


def rewrite(path, name, change):
    """Change one array or, for "header", some fields, with a checksum that matches."""
    header, arrays = unpack(path)
    if name != "header":
        arrays[name] = change(arrays[name])
        change = {"arrays": listing(arrays)}
    pack(path, header | change, arrays)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_loaded_model_is_the_saved_one(tmp_path, n_classes):
    frame = pd.DataFrame(
        {
            "x": X[:, 0],
            "text": [f"é{int(y * 9)}" for y in Y],
            "day": np.datetime64("2024-01-01") + np.arange(len(Y)),
        }
    )
    y = np.array(["ja", "nein", "ç"])[as_classes(Y, n_classes)] if n_classes else Y
    model = (BoostClassifier if n_classes else BoostRegressor)(n_estimators=5)
    model.fit(frame, y, X_val=frame[:50], y_val=y[:50]).metadata_["note"] = [1, "two"]
    model.save(first := tmp_path / "first")
    frame.loc[:9, "text"] = "never seen"
    for twin in stagewise.load(first), pickle.loads(pickle.dumps(model)):
        for name in "predict", "apply", *["predict_proba"] * bool(n_classes):
            found, expected = getattr(twin, name)(frame), getattr(model, name)(frame)
            np.testing.assert_array_equal(found, expected, strict=True)
        for name in "feature_names_in_", "feature_importances_", "validation_loss_", "metadata_":
            np.testing.assert_equal(getattr(twin, name), getattr(model, name))
        twin.save(second := tmp_path / "second")
        assert second.read_bytes() == first.read_bytes()


def test_a_loaded_model_has_every_method_that_follows_fit(saved):
    model = BoostClassifier(n_estimators=2, max_depth=2).fit(X, Y > 0)
    assert stagewise.load(saved).score(X, Y > 0) == model.score(X, Y > 0)


def test_score_counts_a_new_class_as_wrong_and_refuses_labels_of_another_kind(saved):
    model = stagewise.load(saved)
    labels = np.where(np.arange(len(X)) % 4, model.predict(X), 7)
    assert model.score(X, labels) == 0.75
    with pytest.raises(ValueError, match="'no', which is not among the classes"):
        model.score(X, ["no"] * len(X))


def test_a_flipped_bit_is_refused(saved):
    whole = saved.read_bytes()
    for position in range(0, len(whole), 3):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        saved.write_bytes(damaged)
        with pytest.raises(ValueError, match=f"{saved.name} is damaged"):
            stagewise.load(saved)


def test_the_file_is_laid_out_as_the_manual_says(saved, tmp_path):
    pack(again := tmp_path / "again", *unpack(saved))
    assert again.read_bytes() == saved.read_bytes()


def test_cut_files_and_files_of_other_kinds_are_refused(saved):
    whole = saved.read_bytes()
    np.savez(arrays := io.BytesIO(), X=X)
    cut = [whole[:end] for end in [*range(0, len(whole), 41), -1]]
    for content in *cut, whole + b"\0", b"a,b\n1,2\n", pickle.dumps({}), arrays.getvalue():
        saved.write_bytes(content)
        with pytest.raises(ValueError, match="damaged or is not a stagewise model"):
            stagewise.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    rewrite(saved, "header", {"format_version": 999})
    with pytest.raises(ValueError, match=r"version 999.*upgrade"):
        stagewise.load(saved)


def setting(field, value):
    def change(array):
        array[field][-1] = value
        return array

    return change


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("ensemble/splits", setting("feature", X.shape[1])),
        ("ensemble/splits", setting("feature", -1)),
        ("ensemble/splits", setting("leaf", 3)),
        ("ensemble/splits", setting("threshold", np.nan)),
        ("ensemble/leaves", setting("output", 1)),
        ("ensemble/trees", setting("n_splits", 4)),
        ("ensemble/trees", setting("round", 5)),
        ("ensemble/trees", setting("round", -1)),
        ("ensemble/splits", setting("leaf", -1)),
        ("ensemble/leaves", setting("output", -1)),
        ("ensemble/leaves", lambda leaves: leaves[1:]),
        ("ensemble/values", lambda values: values + np.inf),
        ("ensemble/base", lambda base: base.astype(object)),  # Addresses in memory.
        ("header", {"link": "unknown"}),
        ("header", {"classes": None}),
        ("header", {"loss": None}),
        ("history/train_loss", lambda losses: losses.astype(str)),
    ],
)
def test_contents_that_kernels_could_not_trust_are_refused(saved, name, change):
    rewrite(saved, name, change)
    with pytest.raises(ValueError, match="damaged"):
        stagewise.load(saved)


@pytest.mark.skipif(os.name != "posix", reason="needs fork and a cap on file sizes")
def test_a_full_disk_or_a_kill_at_any_point_of_a_save_keeps_the_old_file(saved, python):
    script = """
        import os, resource, signal, stagewise

        model, size = stagewise.load("model.stagewise"), os.path.getsize("model.stagewise")
        model.metadata_["new"] = True

        def save_within(room, on_excess):
            if not (child := os.fork()):
                signal.signal(signal.SIGXFSZ, on_excess)
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
                try:
                    model.save("model.stagewise")
                except OSError as error:
                    os._exit(3 if error.filename == "model.stagewise" else 4)
                os._exit(0)
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

        rooms = range(0, size, size // 9)
        print({save_within(room, signal.SIG_IGN) for room in rooms}, os.listdir())
        print({save_within(room, signal.SIG_DFL) for room in rooms} == {-signal.SIGXFSZ})
    """
    before = saved.read_bytes()
    assert python(script).splitlines() == ["{3} ['model.stagewise']", "True"]
    assert saved.read_bytes() == before


def test_serving_imports_neither_scikit_learn_nor_pandas(saved, python):
    script = """
        import sys, numpy as np, stagewise
        model = stagewise.load("model.stagewise")
        for n_rows in 1, 300_000:
            model.predict_proba(np.zeros((n_rows, 6)))
        print(sorted({"sklearn", "pandas", "scipy.sparse", "scipy.stats"} & set(sys.modules)))
    """
    assert python(script) == "[]"


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs paths for pipes")
def test_a_model_in_a_pipe_is_not_called_damaged(saved):
    source, sink = os.pipe()
    with open(source, "rb"), open(sink, "wb", buffering=0) as writer:
        writer.write(saved.read_bytes()[:512])
        with pytest.raises(ValueError, match="is a pipe"):
            stagewise.load(f"/dev/fd/{source}")
