"""Which rows estimators are fitted on, and which they transform and predict.

A pipeline or a search only passes rows on, so its steps are recorded. Whatever any other estimator
calls, such as a forest's trees, is its own affair.
"""

from __future__ import annotations

import functools
import re
import sys
import time
import types
import weakref
from collections.abc import Callable
from typing import Any

from reprogate.api import events
from reprogate.api.observation import Recorder
from reprogate.runtime.observer.adapters.sklearn import values
from reprogate.runtime.observer.rows import batches
from reprogate.runtime.observer.rows.arrays import positions
from reprogate.runtime.observer.rows.samples import Sampler

_WORD = re.compile(r"[^\W_]+")
_FITS = ("fit", "partial_fit", "fit_transform")
_PREDICTS = ("predict", "predict_proba", "decision_function")
_PASS_ON = {"Pipeline", "BaseSearchCV"}
_JOINS = {"FeatureUnion", "ColumnTransformer"}  # both these and their steps are recorded


def attach(base: Any, recorder: Recorder) -> None:
    estimators, wrapped = _Estimators(base, recorder), set[type]()

    def wrap_methods(estimator: type) -> None:
        for owner in set(estimator.__mro__) - wrapped:
            # A class of the user's may be pickled by value, and a wrapper would go with it.
            if "-packages" in (getattr(sys.modules.get(owner.__module__), "__file__", "") or ""):
                wrapped.add(owner)
                for name in (*_FITS, *_PREDICTS, "transform"):
                    found, before = vars(owner).get(name), functools.partial(estimators.call, name)
                    if isinstance(found, types.FunctionType):
                        recorder.wrap(owner, name, before)
                    elif isinstance(getattr(found, "fn", None), types.FunctionType):
                        recorder.wrap(found, "fn", before)  # behind `available_if`

    waiting = [base.BaseEstimator]
    while waiting:
        wrap_methods(waiting[-1])
        waiting += waiting.pop().__subclasses__()
    for owner in base.BaseEstimator.__mro__[:-1]:
        if "__init_subclass__" in vars(owner):  # from scikit-learn 1.3
            recorder.wrap(owner, "__init_subclass__", lambda cls, **_: lambda _: wrap_methods(cls))
            break


class _Estimators:
    def __init__(self, base: Any, recorder: Recorder) -> None:
        self._base, self._recorder, self._digests = base, recorder, recorder.digests
        self._sampler = Sampler(recorder)
        self._running: set[int] = set()
        self._is_inside = False
        self._states: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._fits: weakref.WeakKeyDictionary[Any, batches.Fit] = weakref.WeakKeyDictionary()
        self._words: weakref.WeakKeyDictionary[Any, list[str]] = weakref.WeakKeyDictionary()

    def call(self, method: str, estimator: Any, /, *args: Any, **named: Any) -> Any:
        if self._is_inside or id(estimator) in self._running:
            return None
        kinds = {each.__name__ for each in type(estimator).__mro__}
        if kinds & _PASS_ON or type(estimator).__hash__ is None:
            return None
        self._running.add(id(estimator))
        self._is_inside = not kinds & _JOINS
        given = args[0] if args else named.get("X", named.get("raw_documents"))
        labels = args[1] if len(args) > 1 else named.get("y")
        is_model = bool(kinds & {"ClassifierMixin", "RegressorMixin"})
        # It may be changed in place, so it is read first.
        texts, rows = (
            self._read(given) if is_model or _transforms_rows(estimator, kinds) else (None, None)
        )

        def after(result: Any) -> None:
            self._running.discard(id(estimator))
            self._is_inside = False
            if method in _FITS:
                self._states.pop(estimator, None)
                self._words.pop(estimator, None)
            if result is None or not rows:
                return
            if not is_model:
                self._transformed(method, estimator, texts, rows, result)
            elif method in _FITS:
                self._trained(method, estimator, rows, labels, "RegressorMixin" in kinds)
            elif method in _PREDICTS:
                self._predicted(method, estimator, rows, result, "RegressorMixin" in kinds)

        return after

    def _read(self, given: Any) -> tuple[list[str] | None, list[int] | None]:
        if not values.is_readable(given) or getattr(given, "ndim", 1) == 0:
            return None, None
        texts = values.texts_in(given)
        if texts:
            return texts, list(map(self._digests.text, texts))
        return None, values.rows_in(given, self._digests)

    def _state(self, estimator: Any) -> int:
        if estimator not in self._states:
            state = self._states[estimator] = values.fitted_state(estimator, self._digests)
            self._recorder.record(events.Weights(state, type(estimator).__name__, []), ())
        return self._states[estimator]

    def _trained(
        self, method: str, model: Any, rows: list[int], labels: Any, are_scores: bool
    ) -> None:
        batch = events.Batch(rows, labels=values.labels_in(labels, self._digests, are_scores))
        batch.task = _task(batch.labels, are_scores)
        if method != "partial_fit" or model not in self._fits:
            self._fits[model] = batches.Fit(self._recorder, None)
            self._fits[model].configure(vars(model))
        self._fits[model].add(batch, self._recorder.stack())
        self._fits[model].reach(self._state(model))
        if method != "partial_fit":
            del self._fits[model]

    def _predicted(
        self, method: str, model: Any, rows: list[int], result: Any, are_scores: bool
    ) -> None:
        batch = events.Batch(rows, state=self._state(model), at=time.time(), opens=len(rows) > 1)
        if method == "predict":
            given = values.labels_in(result, self._digests, are_scores)
            batch.task = _task(given, are_scores)
            if are_scores and given:
                batch.scores = [[each] for each in given]
            else:
                batch.best = given
        elif hasattr(result, "argmax") and len(result) == len(rows):
            self._read_scores(batch, model, result, 0.5 if method == "predict_proba" else 0.0)
        self._recorder.record(batch)

    def _read_scores(self, batch: events.Batch, model: Any, scores: Any, middle: float) -> None:
        classes = values.labels_in(getattr(model, "classes_", None), self._digests) or []
        if scores.ndim == 1:
            scores = sys.modules["numpy"].stack([-scores, scores], 1)
        if scores.ndim != 2 or scores.shape[1] != len(classes):
            return
        is_multi = getattr(getattr(model, "label_binarizer_", None), "y_type_", "")[:6] == "multil"
        batch.task = batches.MULTI if is_multi else batches.SINGLE
        batches.read_outputs(batch, scores, batch.task, None)
        if is_multi:
            batch.best = list(map(positions, (scores > middle).tolist()))
        else:
            batch.best = [classes[at] for at in batch.best or ()]

    def _transformed(
        self, method: str, step: Any, texts: list[str] | None, sources: list[int], result: Any
    ) -> None:
        stack, state = self._recorder.stack(), values.fitted_state
        fitted = self._states.get(step) or self._states.setdefault(step, state(step, self._digests))
        is_stateless = fitted == self._digests.numbers([self._digests.name(type(step).__name__)])
        if method in _FITS and not is_stateless:
            self._recorder.record(events.Fitted(fitted, type(step).__name__, sources), stack)
        is_rows = method.endswith("transform") and values.is_readable(result)
        rows = values.rows_in(result, self._digests) if is_rows else None
        if rows and len(rows) == len(sources):
            event = events.Encoded(sources, rows, texts is not None, time.time(), fitted)
            self._recorder.record(event, stack)
            if texts and hasattr(result, "tocsr") and self._sampler.room(stack):
                self._sample(step, texts[: self._sampler.room(stack)], rows, result.tocsr(), stack)

    def _sample(
        self, step: Any, texts: list[str], rows: list[int], matrix: Any, stack: events.Stack
    ) -> None:
        """Measure which words of the texts are among a vectorizer's features."""
        words = self._words.get(step)
        if words is None:
            is_of_words = getattr(step, "analyzer", None) not in ("char", "char_wb")
            columns = vars(step).get("vocabulary_", {}) if is_of_words else {}
            words = self._words[step] = list(map(str, sorted(columns, key=columns.__getitem__)))
        token: Callable[[int], str] = words.__getitem__
        number = self._sampler.vocabulary(token, len(words), "features").number
        stop_words = (step.get_stop_words() if words else None) or ()
        samples = []
        for at, text in enumerate(texts):
            columns = matrix.indices[matrix.indptr[at] : matrix.indptr[at + 1]].tolist()
            tokens = [words[each] for each in columns] if words else text.lower().split()
            sample = self._sampler.sample(rows[at], tokens, "features", False, text, 1.0)
            present = set(self._digests.words(" ".join(tokens)))
            # In the text's order, since a long row keeps only its first and last words.
            known = [w for w in _WORD.findall(text.lower()) if self._digests.words(w)[0] in present]
            wanted = [w for w in _WORD.findall(text.lower()) if len(w) > 2 and w not in stop_words]
            stems = set(self._digests.words(" ".join(wanted)))
            sample = sample._replace(tokens=len(stems), unknown=len(stems - present))
            samples.append(sample._replace(known=self._sampler.words(" ".join(known))))
        self._sampler.record(events.Sampled(number, samples, True), stack)


def _transforms_rows(step: Any, kinds: set[str]) -> bool:
    of_labels = {"LabelEncoder", "LabelBinarizer", "MultiLabelBinarizer", "OneHotEncoder"}
    return not kinds & {*of_labels, "OrdinalEncoder"} and hasattr(type(step), "transform")


def _task(labels: list[Any] | None, are_scores: bool) -> str:
    if are_scores:
        return batches.SCORE
    return batches.MULTI if labels and type(labels[0]) is list else batches.SINGLE
