"""Well-known libraries: which distribution holds a module, and which library a class."""

from __future__ import annotations

import re

# Modules whose distribution has another name.
_RENAMED = {
    "absl": "absl-py",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "faiss": "faiss-cpu",
    "google": "protobuf",
    "hydra": "hydra-core",
    "imblearn": "imbalanced-learn",
    "OpenSSL": "pyopenssl",
    "PIL": "pillow",
    "pkg_resources": "setuptools",
    "_pytest": "pytest",
    "sklearn": "scikit-learn",
    "tensorflow_core": "tensorflow",
    "yaml": "pyyaml",
}
_SAME_NAME = """
    accelerate adapters aiohttp allennlp bitsandbytes catboost click cryptography datasets deepspeed
    dill einops emoji evaluate fairseq fastai fastapi fastparquet fasttext filelock flair flask
    fsspec ftfy fugashi gensim gradio h5py httpx huggingface_hub ipadic jax jieba jinja2 joblib
    keras ktrain lightgbm lightning lxml markupsafe matplotlib mlflow multiprocess mxnet nltk numba
    numpy omegaconf onnx onnxruntime onnxscript openpyxl optimum optuna packaging pandas peft polars
    psutil pyarrow pydantic pytorch_lightning pytorch_pretrained_bert pytorch_transformers rasa ray
    regex requests rich sacremoses safetensors scipy seaborn sentence_transformers sentencepiece
    seqeval setfit setuptools shap simpletransformers six skl2onnx skorch small_text spacy
    spacy_transformers sympy tabulate tensorboard tensorboardX tensorflow tensorflow_datasets
    tensorflow_hub tensorflow_text tf_keras thinc tiktoken timm tokenizers torch torchaudio
    torchdata torchmetrics torchtext torchvision tqdm transformers trl typer typing_extensions
    unidecode urllib3 wandb werkzeug xgboost xlrd xxhash
"""
KNOWN = _RENAMED | {name: name.replace("_", "-").lower() for name in _SAME_NAME.split()}
# Scripts are often rightly named after these two, in projects that never import them.
SELDOM_SCRIPTS = KNOWN.keys() - {"evaluate", "datasets"}
# What `doctor --probe` imports, each after those that it builds on.
_STACK = """
    numpy scipy pyarrow pandas sklearn onnx safetensors sentencepiece huggingface_hub tokenizers
    datasets evaluate torchvision torchaudio torchtext torchdata torchmetrics accelerate
    transformers peft optimum sentence_transformers setfit pytorch_lightning lightning spacy flair
    fasttext imblearn nltk gensim xgboost lightgbm skorch skl2onnx
"""
STACK = _STACK.split()
GONE_FROM_PYTHON = ("distutils", "imp", "cgi", "imghdr", "audioop", "lib2to3", "pipes")

_CLASSES = {
    "setfit": r"SetFit\w+",
    "peft": r"Peft\w+|Lora\w+",
    "optimum": r"ORT[A-Z]\w+",
    "sentence_transformers": r"SentenceTransformer\w*|CrossEncoder\w*",
    "transformers": r"(?:Seq2Seq|TF)?Train(?:er(?:State|Control)?|ingArguments)|CallbackHandler"
    r"|\w+Tokenizer(?:Fast|Base)?|(?:\w*[Bb]ert\w*|Pre[Tt]rained|Auto|GPT2|XL\w+|T5|Llama)Config"
    r"|\w+For(?:Sequence|Token)Classification|AutoModel\w*|\w+Pipeline|DataCollator\w+",
    "accelerate": r"Accelerator\w*|PartialState",
    "huggingface_hub": r"HfApi|HfFolder|Repository|hf_hub_download|snapshot_download",
    "flair": r"TextClassifier|ModelTrainer|TARS\w+|\w*Corpus",
    "simpletransformers": r"(?:MultiLabel)?Classification(?:Model|Args)",
    "fasttext": r"_FastText",
}


def distribution(module: str) -> str:
    """Return the usual name of the distribution that holds a module."""
    top = module.partition(".")[0]
    return KNOWN.get(top) or top.replace("_", "-").lower()


def home_of(name: str) -> str | None:
    """Return the top-level module of a well-known class or function."""
    return next((home for home, names in _CLASSES.items() if re.fullmatch(names, name)), None)
