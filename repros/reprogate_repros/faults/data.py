"""Faults that rows of data cause."""

from reprogate import Fault

_CHECK = "reprogate check FILE"
_REDUCE = "reprogate reduce FILE --out small.csv -- COMMAND {data}"
# An embedding gives these for a token id past its vocabulary and for a position past its length.
_BAD_INDEX = [
    r"index out of range in self",
    r"index out of range: Tried to access index (?P<index>-?\d{1,20})",
    r"srcIndex < srcSelectDimSize\W failed",
    r"indices element out of data bounds, idx=(?P<index>-?\d{1,20})",
]
# A model's positions come in these numbers. Its layers' widths are no evidence of a long text.
_LENGTH = r"(?!(?:128|256|384|512|640|768|1024|1280|1536|2048|4096)\b)(?P<length>\d{2,9})"
_LIMIT = r"(?P<limit>64|77|128|256|51[24]|102[46]|2048|4096|8192)"

LABEL_OUT_OF_RANGE = Fault(
    "label-out-of-range",
    cause=(
        "A label reached the loss as a target outside 0 to classes - 1. A missing or unseen label "
        "gets key 0, and 0 minus 1 in uint32 is 4294967295. torch raises; ORT crashes."
    ),
    fix=(
        "Drop or refuse rows with no label before encoding, mask labels that training never saw, "
        "and check the targets' range before the loss."
    ),
    sources=[
        "https://github.com/dotnet/machinelearning-modelbuilder/issues/2369",
        "https://github.com/dotnet/machinelearning/issues/6534",
    ],
    signatures=[
        r"Target (?P<target>-?\d{1,20}) is out of bounds",
        r"t(?:arget)? >= 0 && (?:t|cur_target) < n_classes\W{0,2} failed",
        r"Class values must be (?:smaller than num_classes|non-negative)",
        r"Received a label value of (?P<target>-?\d{1,20}) which is outside",
        r"y contains (?:previously unseen|new) labels",
        r"all elements of target should be between 0 and 1",
        r"target_val >= zero && target_val <= one",
        r"Invalid classes inferred from unique values of",
        r"(?:nll_loss|ClassNLLCriterion)\w{0,60}.{0,300}Assertion",
        r"[Ll]abel must be in \[0, ?num_class",
    ],
    hints=[
        r"Input y contains NaN",
        r"ScatterGatherKernel.{0,300}index out of bounds",
    ],
    next=[_CHECK, _REDUCE],
)

LABEL_TYPE = Fault(
    "label-type",
    cause="The labels have another type or shape than the loss takes.",
    fix=(
        "For one class a row, give cross-entropy int64 ids of shape (rows,). For several, give "
        "floats of shape (rows, classes). In ML.NET, map the label to a key first."
    ),
    sources=["https://github.com/dotnet/machinelearning-samples/issues/347"],
    signatures=[
        r"Expected input batch_size \((?P<rows>\d{1,12})\) to match target batch_size",
        r"Target size \(.{1,80}\) must be the same as input size",
        r"Using a target size \(.{1,80}\) that is different to the input size",
        r"multi-target not supported",
        r"Schema mismatch for \w{1,12} column '(?:\w{0,30}[Ll]abel\w{0,30})'",
        r"Schema mismatch for label column",
        r"nll_loss\w{0,50}\W{1,2} not implemented for",
        r"expected target dtype to be Long",
        r"scalar type \w{1,9} but got scalar type \w{1,9} for argument #2 'target",
        r"type torch(\.cuda|)\.\w{1,9}Tensor but found type torch\1\.\w{1,9}Tensor for argument "
        r"#2 'target",
        r"result type Float can't be cast to the desired output type (?:Long|Int)",
        r"Expected floating point type for target with class probabilities",
        r"only batches of spatial targets supported",
        r"Expected target size [\[(]",
        r"Unknown label type",
        r"Perhaps your features \(.labels?. in this case\)",
        r"Provided label column '.{1,60}' was of type",
        r"(?:Label|Training label) column '.{1,60}' (?:type isn't|has incorrect)",
        r"can't handle a mix of \S{1,30} and \S{1,30} targets",
        r"0D or 1D target tensor expected",
    ],
    hints=[
        r"expected scalar type Long but found",
        r"Found dtype (?:Long|Double|Int) but expected Float",
        r"too many dimensions 'str'",
        r"Expected object of scalar type Long but got scalar type (?:Float|Double|Int) for arg",
    ],
    next=[_CHECK],
)

MISSING_LABEL_AS_CLASS = Fault(
    "missing-label-as-class",
    cause=(
        "Rows with no label were turned into a class of their own, such as 'nan', and the model "
        "now predicts it. Nothing raises."
    ),
    fix="Drop or refuse rows with no label before turning labels into strings or ids.",
    signatures=[r"phantom class '(?i:nan|none|null|<NA>|)'"],
)

LABEL_READ_AS_MISSING = Fault(
    "label-read-as-missing",
    cause=(
        "A real class is named None, NA, N/A or null, and the reader took it for a missing value. "
        "Its rows were then dropped, or reached the loss with no label."
    ),
    fix="Read labels as written: pandas.read_csv(..., dtype=str, keep_default_na=False).",
    sources=["https://github.com/pandas-dev/pandas/issues/59314"],
    signatures=[r"lost class '(?:None|NA|N/A|null)'"],
    shows_as=[r"Target -?\d+ is out of bounds", r"phantom class", r"SIGSEGV"],
)

EMPTY_TEXT = Fault(
    "empty-text",
    cause=(
        "A row has no text. Missing, it reaches the tokenizer as None or NaN. Empty or blank, it "
        "becomes a row of padding alone, whose attention and mean are 0/0."
    ),
    fix=(
        "Drop or refuse training rows whose text is missing or blank. When predicting, give such a "
        "row at least one token."
    ),
    sources=[
        "https://github.com/dotnet/machinelearning-modelbuilder/issues/2427",
        "https://github.com/webis-de/small-text/issues/73",
    ],
    signatures=[
        r"TextEncodeInput must be Union",
        r"failed to extract enum PyInput",
        r"text input must be of type `?str",
        r"np\.nan is an invalid document",
        r"Input (?:nan|None) is not valid\. Should be a string",
        r"'float' object has no attribute '(?:lower|split|strip|encode|replace)'",
        r"expected string or bytes-like object, got '(?:float|NoneType)'",
        r"Length of all samples has to be greater than 0",
        r"Expected sequence length to be larger than 0",
        r"Cannot pack empty tensors",
        r"argument 'text': '(?:float|NoneType)' object cannot be converted",
        r"TextInputSequence must be str",
    ],
    hints=[
        r"cannot reshape tensor of 0 elements into shape \[(?:-1|\d{1,6}), 0",
        r"(?i)tokeniz.{0,300}'(?:float|NoneType)' object is not (?:subscriptable|iterable)",
        r"(?i)tokeniz.{0,300}object of type '(?:float|NoneType)' has no len",
        r"empty vocabulary; perhaps the documents",
        r"You need to specify either .text. or .text_target.",
        r"(?i)(?:tokeniz|vectoriz|_preprocess).{0,300}'NoneType' object has no "
        r"attribute '(?:lower|split)",
        r"Input is not valid\. Should be a string",
        r"expected string or bytes-like object",
        r"expected str instance, float found",
    ],
    shows_as=[r"NaN loss"],
    next=[_CHECK, _REDUCE],
)

TOKEN_OUT_OF_RANGE = Fault(
    "token-out-of-range",
    cause="A token id is past the end of the embedding: the tokenizer and the model do not agree.",
    fix=(
        "Load both from the same checkpoint. After adding tokens, call "
        "model.resize_token_embeddings(len(tokenizer))."
    ),
    sources=["https://github.com/microsoft/onnxruntime/issues/2080"],
    hints=[
        *_BAD_INDEX,
        r"index out of range at \S{0,200}THTensor",
        r"Padding_idx must be within num_embeddings",
        r"piece id is out of range",
        r"vectorized gather kernel index out of bounds",
        r"EmbedLayerNormalization.{0,200}input index out of range",
        r"indices\[[\d,]{1,20}\] = -?\d{1,9} is not in \[0,",
    ],
    next=["Compare len(tokenizer) with model.get_input_embeddings().num_embeddings", _CHECK],
)

SEQUENCE_TOO_LONG = Fault(
    "sequence-too-long",
    cause="A text has more tokens than the model has positions.",
    fix="Truncate to the model's length when tokenizing: truncation=True, with max_length.",
    sources=["https://github.com/huggingface/sentence-transformers/issues/929"],
    signatures=[
        rf"size of tensor a \({_LENGTH}\) must match the size of tensor b \({_LIMIT}\) at "
        r"non-singleton dimension 1",
        rf"expanded size of the tensor \({_LENGTH}\) must match the existing size \({_LIMIT}\) at "
        r"non-singleton dimension 1",
        rf"broadcast an axis by a dimension other than 1\. {_LIMIT} by {_LENGTH}",
        r"idx=(?:512|514|1024) must be within the inclusive range \[-(?P<limit>512|514|1024),",
        r"Cannot forward sequence of length (?P<length>\d{1,9})",
        r"is too long for context length",
        r"Sequence length must be less than max_position_embeddings",
    ],
    hints=[
        # Only a warning: code that then truncates is fine.
        r"Token indices sequence length is longer than the specified maximum"
        r"(?: sequence length for this \w{0,9} ?model \((?P<length>\d{1,9}) > (?P<limit>\d{1,9}))?",
        *_BAD_INDEX,
        r"self\.(?:position_embed\w{0,5}|wpe|embed_positions)\(.{0,1500}index out of range",
        r"size of tensor a \((?:1024|2048|4096)\) must match the size of tensor b \(512\)"
        r" at non-singleton dimension 1",
    ],
    shows_as=[r"Attempting to broadcast an axis", r"size of (?:the )?tensor (?:a )?\(\d+\) must"],
    next=[f"{_CHECK} --tokenizer tokenizer.json"],
)

TOKENIZER_MISMATCH = Fault(
    "tokenizer-mismatch",
    cause=(
        "Two tokenizers with one vocabulary gave different ids for the same text, so a model is "
        "served other input than it was trained on."
    ),
    fix=(
        "Train and serve with one library, or normalise text before both: remove control "
        "characters, lower-case, apply NFD and strip accents."
    ),
    sources=["https://github.com/dotnet/TorchSharp/issues/405"],
    signatures=[r"tokenizes? differently from"],
)

ROWS_REPEATED = Fault(
    "rows-repeated",
    cause="Each DataLoader worker has a copy of an IterableDataset, and each delivered every row.",
    fix="In __iter__, keep only this worker's rows, by torch.utils.data.get_worker_info().",
    signatures=[r"rows were delivered more than once"],
)

UNBATCHABLE_FEATURES = Fault(
    "unbatchable-features",
    cause="A batch's rows cannot become one tensor: they differ in length, or hold text or None.",
    fix="Pad and truncate, use a padding collator, and remove the columns that are not numbers.",
    sources=["https://github.com/argilla-io/argilla/issues/4513"],
    signatures=[
        r"Unable to create tensor, you should probably activate",
        r"stack expects each tensor to be equal size",
        r"each element in list of batch should be of equal size",
        r"batch must contain tensors, numpy arrays, numbers",
        r"Trying to resize storage that is not resizable",
        r"expected sequence of length \d{1,9} at dim \d",
        r"Unable to convert output '\w{1,40}' \(type: .{1,40}\) to tensor",
    ],
    next=[_CHECK],
    hints=[
        r"Could not infer dtype of NoneType",
        r"inhomogeneous shape after 1 dimensions",
        r"invalid argument 0: Sizes of tensors must match except in dimension 0",
    ],
)

MALFORMED_ROW = Fault(
    "malformed-row",
    cause=(
        "A row has the wrong number of fields, or a quote that never closes. Readers stop there, "
        "shift its values into other columns, or merge it with the rows below."
    ),
    fix="Write the file with a CSV library, or tell the reader that quoting is not in use.",
    signatures=[r"Error tokenizing data\. C error", r"CSV parse error: Expected \d+ columns"],
)

TOO_FEW_CLASSES = Fault(
    "too-few-classes",
    cause="The usable rows hold fewer than two classes, so there is nothing to learn.",
    fix="Check that the right column is the label, and add rows of the other classes.",
    signatures=[r"needs samples of at least 2 classes", r"fewer than two classes"],
)

LABEL_NOISE = Fault(
    "label-noise",
    cause="One class is spelled in several ways, or one text has several labels.",
    fix="Give each class one spelling, and each text one label.",
)

DATA_LEAK = Fault(
    "data-leak",
    cause="The same texts are in training and in evaluation, so accuracy measures memory.",
    fix="Remove repeated texts, or split by text rather than by row.",
)
