"""Edits of the programs. A bug has its fault and words of its evidence. The rest are correct."""

TEST = "accuracy(model, loader(test, vocabulary, classes))"
RESTORE = "model.load_state_dict(best_state)"
NEW = "loader(new, vocabulary, classes)"
LOAD = 'model.load_state_dict(torch.load("model.pt"))'
EPOCH = "    epoch(model, batches, optimizer)\n    score"
# The last epochs do harm, so that the best is not the last.
WORSENS = [EPOCH, f"    optimizer.param_groups[0]['lr'] = 0.03 if number < 5 else 30\n{EPOCH}"]
STOPS = [
    RESTORE,
    "torch.save([model.state_dict(), optimizer.state_dict(), plan.state_dict()], 'last.pt')\n"
    "model = Net(len(vocabulary))\n"
    "optimizer = torch.optim.Adam(model.parameters(), 0.03)\n"
    "plan = torch.optim.lr_scheduler.StepLR(optimizer, 2, 0.9)\n"
    "saved = torch.load('last.pt')\n"
    "model.load_state_dict(saved[0])\n"
    "optimizer.load_state_dict(saved[1])\n"
    "plan.load_state_dict(saved[2])\n"
    "epoch(model, batches, optimizer)",
    "best, best_state = 0, None",
    "plan = torch.optim.lr_scheduler.StepLR(optimizer, 2, 0.9)",
    "    if score > best:\n        best, best_state = score, copy.deepcopy(model.state_dict())",
    "    plan.step()",
]
FOLDS = """
for fold in range(3):
    NEW_MODEL
    rest = [row for at, row in enumerate(train) if at % 3 != fold]
    for _ in range(4):
        epoch(part, loader(rest, vocabulary, classes), steps)
    print(f"fold {fold} val accuracy", accuracy(part, loader(train[fold::3], vocabulary, classes)))
best, best_state = 0, None"""
FRESH = "part = Net(len(vocabulary)); steps = torch.optim.Adam(part.parameters(), 0.03)"
EXPORTS = [
    'torch.save(model.state_dict(), "model.pt")',
    "torch.onnx.export(model, (torch.ones(2, LENGTH).long(),), 'model.onnx', dynamo=False, "
    "input_names=['ids'], dynamic_axes={'ids': [0]})",
    LOAD,
    "import onnxruntime\nsession = onnxruntime.InferenceSession('model.onnx')",
    "model(ids).argmax(1):",
    "session.run(None, {'ids': ids.numpy()})[0].argmax(1):",
]
PLAIN = {
    "unchanged": [],
    "the best epoch restored": WORSENS,
    "resumed": STOPS,
    "exported": EXPORTS,
    "loader workers": ["shuffle=True", "shuffle=True, num_workers=1"],
    "cross-validation": ["best, best_state = 0, None", FOLDS.replace("NEW_MODEL", FRESH)],
    "the training rows scored too": [
        RESTORE,
        f"{RESTORE}\nprint('Train accuracy:', accuracy(model, batches))",
    ],
    "a final fit on all rows": [
        "torch.save(",
        "epoch(model, loader(rows, vocabulary, classes), optimizer)\ntorch.save(",
    ],
    "averaged weights": [
        RESTORE,
        "mean = {k: (v + best_state[k]) / 2 for k, v in model.state_dict().items()}\n"
        "model.load_state_dict(mean)",
        "score > best:",
        "number == 4:",
        "best_state",
        "earlier",
    ],
    "half precision": [LOAD, f"{LOAD}\nmodel.half()"],
    "augmentation": [
        "batches = loader(train,",
        "more = [(' '.join(w for w in t.split() if random.random() > 0.2), n) for t, n in train]\n"
        "batches = loader(train + more,",
    ],
    "a few duplicates": ["classes = sorted(", "train += test[:2]\nclasses = sorted("],
    "a baseline beside it": [
        RESTORE,
        f"{RESTORE}\nprint('Majority accuracy:', sum(n == 'billing' for _, n in test) / len(test))",
    ],
    "stop words removed": ["text.lower())", "re.sub(r'\\b(the|my|a|is|to)\\b', '', text.lower()))"],
    "test rows among the training rows": (
        "data-leak",
        "training had 30 of 70 rows",
        ["rows[:280],", "rows[:280] + rows[390:],"],
    ),
    "the training rows called a test": ("data-leak", "280 rows were", ["(test, v", "(train, v"]),
    "one model for every fold": (
        "data-leak",
        "93 rows were trained on",
        ["best, best_state = 0, None", f"{FRESH}{FOLDS}".replace("NEW_MODEL", "pass")],
    ),
    "augmented before the split": (
        "data-leak",
        "had variants of",
        [
            "random.shuffle(rows)",
            "rows = rows[:210] + [(t.partition(' ')[2], n) for t, n in rows[:210]]\n"
            "random.shuffle(rows)",
        ],
    ),
    "labels shifted by a row": (
        "labels-misaligned",
        "in training",
        [
            "batches = loader(train,",
            "batches = loader([(a[0], b[1]) for a, b in zip(train, train[1:])],",
        ],
    ),
    "test classes numbered anew": (
        "classes-swapped",
        "in scoring",
        ["(test, vocabulary, classes)", "(test, vocabulary, classes[::-1])"],
    ),
    "answers named by another list": (
        "classes-swapped",
        "the program answers",
        ["classes[each]", "['billing', 'shipping', 'account'][each]"],
    ),
    "a short maximum length": ("texts-truncated", "more than 4 tokens", ["H = 20", "H = 4"]),
    "a limit in characters": (
        "texts-truncated",
        "reaches",
        ["text.lower())", "text.lower()[:22])"],
    ),
    "a small vocabulary": ("tokenizer-does-not-fit", "are unknown", ["*known]", "*known[:25]]"]),
    "no cleaning in prediction": ("input-skew", "are lost", [NEW, f"{NEW[:-1]}, str.split)"]),
    "padded on the left": ("input-skew", "on the left", [NEW, f"{NEW[:-1]}, left=True)"]),
    "a vocabulary built again": (
        "input-skew",
        "other tokens",
        [
            'new = read("new.csv")',
            'new = read("new.csv")\nseen = dict.fromkeys(w for t, _ in new for w in words(t))\n'
            "vocabulary = {word: at for at, word in enumerate(['<pad>', '<unk>', *seen])}",
        ],
    ),
    "a frozen head": (
        "parameters-not-updated",
        "head.weight, is frozen",
        ["best, best_state = 0,", "model.head.requires_grad_(False)\nbest, best_state = 0,"],
    ),
    "keys that do not match": (
        "trained-weights-lost",
        "head.weight",
        [
            LOAD,
            "wrapped = {'net.' + k: v for k, v in torch.load('model.pt').items()}\n"
            "model.load_state_dict(wrapped, strict=False)",
        ],
    ),
    "exported untrained": (
        "trained-weights-lost",
        "never gave",
        [*EXPORTS, "export(model,", "export(Net(len(vocabulary)).eval(),"],
    ),
    "the best state is no copy": (
        "trained-weights-lost",
        "is no copy",
        [*WORSENS, "copy.deepcopy(model.state_dict())", "model.state_dict()"],
    ),
    "the best score is never updated": (
        "trained-weights-lost",
        "the one called best",
        [*WORSENS, "best, best_state = score, ", "best_state = "],
    ),
    "the best state is never restored": (
        "trained-weights-lost",
        "the one that predicts",
        [*WORSENS, RESTORE, ""],
    ),
    "resumed without the optimizer": (
        "resume-state-lost",
        "Adam starts with no state",
        [*STOPS, "optimizer.load_state_dict(saved[1])", ""],
    ),
    "resumed without the schedule": (
        "resume-state-lost",
        "StepLR starts from step 0",
        [*STOPS, "plan.load_state_dict(saved[2])", ""],
    ),
    "no eval() in the second script": (
        "unstable-predictions",
        "Dropout is in training mode",
        ["model.eval()  # for predicting", ""],
    ),
    "a softmax over the batch": (
        "unstable-predictions",
        "beside other rows",
        ["/ real.sum(1)))", "/ real.sum(1))).log_softmax(0)"],
    ),
    "rows mixed, and no eval() or no_grad()": (
        "unstable-predictions",
        "beside other rows",
        [
            *(
                "self.head(self.drop(",
                "self.head((",
                "/ real.sum(1)))",
                "/ real.sum(1))).log_softmax(0)",
            ),
            *("    model.eval()\n", ""),
            *("torch.no_grad()", "torch.enable_grad()"),
        ],
    ),
    "word dropout in evaluation": (
        "unstable-predictions",
        "have become unknown",
        ["vocabulary.get(word, 1) for", "vocabulary.get(word, 1) ** (random.random() > 0.1) for"],
    ),
    "words deleted in evaluation": (
        "unstable-predictions",
        "other tokens at each evaluation",
        ["for word in split(text)]", "for word in split(text) if random.random() > 0.1]"],
    ),
    "the mean of the batches": (
        "score-misreported",
        "mean of the batches",
        [".sum().item()", ".float().mean().item()", "total += len(labels)", "total += 1"],
    ),
    "the last batch alone": (
        "score-misreported",
        "last batch alone",
        ["right += ", "right = ", "total += ", "total = "],
    ),
    "the validation score called the test's": (
        "score-misreported",
        "on the validation rows",
        [
            f'print(f"Test accuracy: {{{TEST}',
            f'{TEST}\nprint(f"Test accuracy: {{best + 0.0',
            "rows[350:]",
            "rows[350:]  # 70",
        ],
    ),
    "a tiny rate": (
        "not-learning",
        "commonest class",
        ["parameters(), 0.03", "parameters(), 1e-7"],
    ),
}

FIT = 'features = vectorizer.fit_transform(train["text"])'
SEARCH = (
    "steps = pipeline.make_pipeline(TfidfVectorizer(), LogisticRegression())\n"
    "search = model_selection.GridSearchCV(steps, {'logisticregression__C': [1e-4, 1]}, cv=3)\n"
    "print('CV accuracy:', search.fit(train['text'], train['label']).best_score_)\n"
)
SCALED = [
    FIT,
    "from sklearn.preprocessing import StandardScaler\nscaler = StandardScaler()\n"
    "features = scaler.fit_transform(vectorizer.fit_transform(train['text']).toarray())",
    'vectorizer.transform(test["text"])',
    "scaler.transform(vectorizer.transform(test['text']).toarray())",
    "pipeline.make_pipeline(vectorizer, model)",
    "pipeline.make_pipeline(vectorizer, LogisticRegression()).fit(frame['text'], frame['label'])",
]
LONG = ['"tickets.csv"', '"long.csv"', "max_features=50", ""]
SKLEARN = {
    "unchanged": [],
    "scaled": SCALED,
    "a scaler left out": (
        "input-skew",
        "through StandardScaler",
        [*SCALED, "scaler.transform", ""],
    ),
    "a scaler fitted again": (
        "input-skew",
        "StandardScaler is fitted again",
        [*SCALED, "scaler.transform", "scaler.fit_transform"],
    ),
    "long texts": LONG,
    "long texts, cut": (
        "texts-truncated",
        "reaches",
        [*LONG, "train, test =", "frame['text'] = frame['text'].str[:330]\ntrain, test ="],
    ),
    "a search": [FIT, SEARCH + FIT],
    "a forest": [
        "LogisticRegression(C=10)",
        "__import__('sklearn.ensemble').ensemble.RandomForestClassifier(20, random_state=0)",
    ],
    "balanced accuracy": ["metrics.accuracy_score", "metrics.balanced_accuracy_score"],
    "a report": [
        "joblib.dump(",
        "print(metrics.classification_report(test['label'], predicted))\njoblib.dump(",
    ],
    "a threshold": [
        'frame = pd.read_csv("tickets.csv")',
        "frame = pd.read_csv('tickets.csv').replace({'shipping': 'other', 'account': 'other'})",
        'model.predict(vectorizer.transform(test["text"]))',
        "model.classes_[1 * (model.predict_proba(vectorizer.transform(test['text']))[:, 1] > 0.8)]",
    ],
    "a final fit on all rows": [
        "joblib.dump(",
        "model.fit(vectorizer.fit_transform(frame['text']), frame['label'])\njoblib.dump(",
    ],
    "a vectorizer fitted on all rows": (
        "data-leak",
        "TfidfVectorizer was fitted on 105 rows",
        [FIT, "features = vectorizer.fit(frame['text']).transform(train['text'])"],
    ),
    "oversampled before the split": (
        "data-leak",
        "on the unseen rows alone",
        ["split(frame,", "split(pd.concat([frame, frame[frame['label'] == 'account']]),"],
    ),
    "labels sorted apart": (
        "labels-misaligned",
        "of 315",
        ['(features, train["label"])', "(features, train['label'].sort_index())"],
    ),
    "a prefix in training alone": (
        "input-skew",
        "training adds the same words",
        ["train, test =", "frame['text'] = 'query: ' + frame['text']\ntrain, test ="],
    ),
    "a vectorizer fitted again": (
        "input-skew",
        "other tokens",
        [
            'loaded.predict(new["text"])',
            "loaded[1].predict(TfidfVectorizer(max_features=50).fit_transform(new['text']))",
        ],
    ),
    "weighted called macro": ("score-misreported", "the weighted f1", ["='macro'", "='weighted'"]),
    "labels in another order": (
        "score-misreported",
        "different orders",
        ['accuracy_score(test["label"],', "accuracy_score(test['label'].sort_index(),"],
    ),
    "too much regularization": ("not-learning", "commonest class", ["C=10", "C=1e-6"]),
}

LORA = [
    "options = {",
    "import peft\nlayers = ['query', 'value', 'dense', 'word_embeddings']\n"
    "config = peft.LoraConfig(task_type='SEQ_CLS', target_modules=layers)\n"
    "model = peft.get_peft_model(model, config)\noptions = {",
    "learning_rate=0.006, num_train_epochs=6",
    "learning_rate=0.012, num_train_epochs=8",
]
WITH_ADAPTER = [
    'Classifier.from_pretrained("out")',
    "Classifier.from_pretrained('base', num_labels=3)\n"
    "import peft\nmodel = peft.PeftModel.from_pretrained(model, 'out')",
]
AGAIN = [
    "trainer.train()",
    "trainer.train()\ntrainer = transformers.Trainer(RESUMED, trainer.args, "
    "trainer.data_collator, trainer.train_dataset, trainer.eval_dataset)\ntrainer.train(FROM)",
]
TRANSFORMERS = {
    "unchanged": [],
    "an adapter": [*LORA, *WITH_ADAPTER],
    "a merged adapter": [
        *LORA,
        'trainer.save_model("out")',
        "model.merge_and_unload().save_pretrained('out')",
    ],
    "resumed": [
        *AGAIN,
        "RESUMED",
        "Classifier.from_pretrained('base', num_labels=3)",
        "FROM",
        "'runs/checkpoint-20'",
    ],
    "a pipeline": [
        "with torch.no_grad():",
        "print(transformers.pipeline('text-classification', model, tokenizer=tokenizer)(texts))\n"
        "with torch.no_grad():",
    ],
    "the encoder saved alone": (
        "trained-weights-lost",
        "classifier.weight",
        ['trainer.save_model("out")', "model.bert.save_pretrained('out')"],
    ),
    "the adapter switched off": (
        "trained-weights-lost",
        "runs without",
        [
            *LORA,
            *WITH_ADAPTER,
            "with torch.no_grad():",
            "with torch.no_grad(), model.disable_adapter():",
        ],
    ),
    "an adapter with no head": (
        "parameters-not-updated",
        "classifier.weight",
        [*LORA, *WITH_ADAPTER, "task_type='SEQ_CLS', ", ""],
    ),
    "resumed from the weights alone": (
        "resume-state-lost",
        "AdamW starts with no state",
        [*AGAIN, "RESUMED", "Classifier.from_pretrained('runs/checkpoint-20')", "FROM", ""],
    ),
    "validated on the training rows": (
        "data-leak",
        "320 rows",
        ["encoded(valid,", "encoded(train,"],
    ),
    "cut so short that rows are alike": ("texts-truncated", "2 tokens", ["length=32", "length=4"]),
    "cased input": (
        "input-skew",
        "lost",
        [
            '"base")\nmodel = Classifier.from_pretrained("out")',
            "'base', do_lower_case=False)\nmodel = Classifier.from_pretrained('out')",
        ],
    ),
    "no special tokens": (
        "input-skew",
        "special tokens",
        ["padding=True", "padding=True, add_special_tokens=False"],
    ),
    "scored by names in another order": (
        "classes-swapped",
        "another order of the classes",
        [
            "for text, each in zip(texts, best.tolist(), strict=True):\n"
            '    print(text, "->", CLASSES[each])',
            "truth = pd.read_csv('new.csv')['label']\n"
            "print('accuracy', (truth == [CLASSES[::-1][each] for each in best]).mean())",
        ],
    ),
    "names in another order": (
        "classes-swapped",
        "the program answers",
        ["CLASSES[each]", "CLASSES[::-1][each]"],
    ),
}

SHIFTED = ["labels[part]", "labels.roll(1, 0)[part]"]
TAGS, SCORE = (['"topics", [', f'"{task}", ['] for task in ("tags", "score"))
TASKS = {
    "several labels": [],
    "tags": TAGS,
    "scores": SCORE,
    "several labels, shifted": ("labels-misaligned", "of 220", SHIFTED),
    "tags, shifted": (
        "labels-misaligned",
        "tokens of",
        [*TAGS, "labels[part]", "labels.roll(1, 1)[part]"],
    ),
    "scores, shifted": ("labels-misaligned", "of 220", [*SCORE, *SHIFTED]),
    "padding counted as right": (
        "score-misreported",
        "80 rows",
        [*TAGS, "== truth)[truth >= 0]", "== truth.clamp(0))", "0.03", "0.003"],
    ),
    "scores, leaked": ("data-leak", "spearman is", [*SCORE, "rows[220:]", "rows[180:]"]),
}


def framework(name):
    return ['FRAMEWORK = "lightning"', f'FRAMEWORK = "{name}"']


# An encoder is trained under a head that is thrown away, and a classifier takes its outputs.
ENCODER = [
    'if FRAMEWORK == "lightning":',
    """from sklearn import linear_model, metrics
encoder = nn.EmbeddingBag(len(vocabulary), 32, padding_idx=0)
whole = nn.Sequential(encoder, nn.Linear(32, 3))
optimizer = torch.optim.Adam(whole.parameters(), 0.03)
for ids, labels in [*loader(rows[:320])] * 3:
    optimizer.zero_grad()
    nn.functional.cross_entropy(whole(ids), labels).backward()
    optimizer.step()
with torch.no_grad():
    parts = [zip(*[(encoder(ids), labels) for ids, labels in each]) for each in (train, test)]
train, test = ([torch.cat(each).numpy() for each in part] for part in parts)
predicted = linear_model.LogisticRegression().fit(*train).predict(test[0])
print('test accuracy', metrics.accuracy_score(test[1], predicted))
if FRAMEWORK:
    pass
elif FRAMEWORK == 'lightning':""",
]
LEAKED = "data-leak", "training had 40 of 100 rows"
FRAMEWORKS = {
    "Lightning": [],
    "accelerate": framework("accelerate"),
    "ORT training": framework("ort"),
    "an encoder and a classifier": ENCODER,
    "an encoder trained on all rows": (
        "data-leak",
        "encoder was trained on 100 rows",
        [*ENCODER, "*loader(rows[:320])", "*loader(rows)"],
    ),
    "Lightning, a new model tested": (
        "trained-weights-lost",
        "never gave",
        ["trainer.test(model,", "trainer.test(Net(),"],
    ),
    "accelerate, leaked": (*LEAKED, [*framework("accelerate"), "[:320]", "[:360]"]),
    "ORT training, leaked": (*LEAKED, [*framework("ort"), "[:320]", "[:360]"]),
}

CASES = {
    "plain": PLAIN,
    "with_sklearn": SKLEARN,
    "with_transformers": TRANSFORMERS,
    "tasks": TASKS,
    "frameworks": FRAMEWORKS,
}
