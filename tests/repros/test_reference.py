"""Properties of the reference pipeline's parts."""

import numpy
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reprogate import Row
from reprogate.api.generated import generated_trial
from reprogate.api.target import write_rows
from reprogate_repros.reference import pipeline
from reprogate_repros.reference.batches import BATCH_SIZE, batches
from reprogate_repros.reference.guards import DataError, Guards
from reprogate_repros.reference.rows import IGNORED, LabelKeys, check_targets, read_rows
from reprogate_repros.reference.tokenizer import MAX_TOKENS, PAD, UNKNOWN, WordTokenizer

LABELS = st.lists(st.none() | st.just(float("nan")) | st.text("abc", max_size=2))
TEXTS = st.lists(st.text() | st.text("ab ", min_size=600), min_size=1, max_size=8)


@given(training=LABELS, later=LABELS)
def test_a_known_label_round_trips_and_any_other_is_ignored(training, later):
    keys = LabelKeys(training)
    assert set(keys.classes) == {label for label in training if isinstance(label, str)}
    for label, target in zip(later, keys.targets(later, Guards()), strict=True):
        assert keys.classes[target] == label if label in keys.classes else target == IGNORED


@given(training=LABELS)
def test_without_the_guard_a_missing_label_wraps_around(training):
    assert LabelKeys(training).targets([None], Guards.none()).tolist() == [4294967295]


@pytest.mark.parametrize("target", [-1, 3, 4294967295])
def test_a_bad_target_never_reaches_a_kernel(target):
    with pytest.raises(DataError, match=f"row 2 has the target {target}"):
        check_targets(numpy.array([0, target, IGNORED]), classes=3)


@given(training=TEXTS, later=TEXTS)
def test_any_text_fits_the_model(training, later):
    tokenizer = WordTokenizer(training)
    encoded = tokenizer.encode(training + later, Guards())
    assert len(encoded) == len(training + later)
    for ids in encoded:
        assert 1 <= len(ids) <= MAX_TOKENS
        assert all(PAD < id < tokenizer.size for id in ids)


@given(st.text("abcÉé.!, \n", min_size=1).filter(str.strip))
def test_the_vocabulary_holds_the_training_words(text):
    (ids,) = WordTokenizer([text]).encode([text], Guards())
    assert len(ids) > 0 and UNKNOWN not in ids


@given(
    rows=st.lists(st.lists(st.integers(1, 99), min_size=1, max_size=9), min_size=1, max_size=70),
    seed=st.none() | st.integers(0, 9),
)
def test_batches_deliver_each_row_once_with_its_own_target(rows, seed):
    loaded = list(batches(rows, numpy.arange(len(rows)), seed))
    delivered = [
        (target, [id for id in ids if id != PAD])
        for batch in loaded
        for ids, target in zip(batch.ids.tolist(), batch.targets.tolist(), strict=True)
    ]
    assert (delivered if seed is None else sorted(delivered)) == list(enumerate(rows))
    assert all(len(batch.ids) == BATCH_SIZE for batch in loaded[:-1])


@given(st.lists(st.text(st.characters(exclude_characters="\0", codec="utf-8")), min_size=1))
def test_texts_survive_the_file_that_targets_read(tmp_path_factory, texts):
    file = tmp_path_factory.getbasetemp() / "rows.csv"
    write_rows(file, [Row(text, "None") for text in texts])
    frame = read_rows(file, Guards())
    assert (frame["text"].tolist(), set(frame["label"])) == (texts, {"None"})


def test_orts_device_is_where_its_parameters_are(tmp_path):
    rows = pandas.DataFrame(generated_trial().train)
    model = pipeline.Encoder(rows, Guards()).new_model()
    backend = pipeline.open_backend("ort", model, "cpu", Guards(), tmp_path)
    # As if CUDA had been asked for, and the session had fallen back.
    backend._asked_for, backend._module._device_type = "cuda:0", "cuda"
    assert backend.device == "cpu"
