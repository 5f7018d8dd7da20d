"""scikit-learn, with the model passed to a second script by joblib."""

import joblib
import pandas as pd
from sklearn import metrics, model_selection, pipeline
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

# SCRIPT train.py
frame = pd.read_csv("tickets.csv")
train, test = model_selection.train_test_split(frame, test_size=0.25, random_state=0)
vectorizer = TfidfVectorizer(max_features=50)
features = vectorizer.fit_transform(train["text"])
model = LogisticRegression(C=10).fit(features, train["label"])
predicted = model.predict(vectorizer.transform(test["text"]))
print("Accuracy:", metrics.accuracy_score(test["label"], predicted))
print(f"Macro F1: {metrics.f1_score(test['label'], predicted, average='macro'):.4f}")
joblib.dump(pipeline.make_pipeline(vectorizer, model), "model.joblib")

# SCRIPT predict.py
loaded = joblib.load("model.joblib")
new = pd.read_csv("new.csv")
new["answer"] = loaded.predict(new["text"])
new.to_csv("answers.csv")
