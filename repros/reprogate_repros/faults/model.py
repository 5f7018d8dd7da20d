"""Faults of a model, and of the code that calls it."""

from reprogate import Fault

OUTPUT_SHAPE = Fault(
    "output-shape",
    cause=(
        "The caller expects another shape than the output has. A loss is a scalar, shape (), not "
        "(1,); and the last batch is short, or a single row."
    ),
    fix=(
        "Allocate outputs from the model's own names, shapes and dtypes, read a loss with .item(), "
        "and neither drop nor squeeze the last batch."
    ),
    sources=["https://github.com/microsoft/onnxruntime/issues/18816"],
    signatures=[
        r"The output OrtValue provided for output .{1,200} has shape",
        r"Current shape:(?P<given>\{[\d,]{0,80}\}) Requested shape:(?P<expected>\{[\d,]{0,80}\})",
        r"OrtValue shape verification failed",
        r"(?:Got invalid dimensions|Invalid rank) for output",
        r"invalid index of a 0-dim tensor",
        r"iteration over a 0-d (?:tensor|array)",
        r"too (?:few|many) predictions",
        r"the predictions are not a (?:list|JSON array)",
        r"len\(\) of a 0-d tensor",
        r"zero-dimensional tensor \(at position \d{1,6}\) cannot be concatenated",
    ],
    hints=[
        r"does not match actual shape of \S{1,80} for output",
        r"Shape mismatch attempting to re-use",
        r"grad can be implicitly created only for scalar outputs",
        r"a Tensor with \d{1,9} elements cannot be converted to Scalar",
    ],
)

INPUT_MISMATCH = Fault(
    "input-mismatch",
    cause="The inputs given to an ONNX model differ from its own in name, type, rank or size.",
    fix=(
        "Build the feed from session.get_inputs(): ids are usually int64. To vary the batch or the "
        "length, export with dynamic axes."
    ),
    sources=[
        "https://github.com/microsoft/onnxruntime/issues/4787",
        "https://github.com/microsoft/onnxruntime/issues/6389",
    ],
    signatures=[
        r"Unexpected input data type",
        r"Invalid (?:Feed Input Name|input name): ?(?P<input>[\w.]{0,80})",
        r"(?:Got invalid dimensions|Invalid rank) for input: (?P<input>[\w.]{0,80})",
        r"Required inputs \(.{1,400}\) are missing from input feed",
        r"Model requires \d{1,4} inputs\. Input Feed contains",
        r"Missing Input: (?P<input>[\w.]{0,80})",
        r"Tensor element data type discovered: \w{1,12} metadata expected",
        r"Input name: '?(?P<input>[\w.]{0,80})'? is not in the metadata",
        r"Unknown input name (?P<input>[\w.]{0,80})",
        r"Unexpected number of inputs, expected",
        r"input '(?P<input>[\w.]{0,80})' is missing in 'feeds'",
        r"Input shape mismatch: Input '(?P<input>[^']{1,80})' has shape",
        r"Length of memory \(\d{1,20}\) must match product of dimensions",
        r"requires \d{1,20} elements but the buffer has",
        r"Input must be a list of dictionaries or a single numpy array",
    ],
)

CHECKPOINT_MISMATCH = Fault(
    "checkpoint-mismatch",
    cause="The saved weights do not fit the model: other classes, vocabulary, or parameter names.",
    fix=(
        "Build the model with the checkpoint's config. For a new number of classes, pass "
        "ignore_mismatched_sizes=True and train the head again."
    ),
    sources=["https://github.com/ThilinaRajapakse/simpletransformers/issues/55"],
    signatures=[
        r"Error\(s\) in loading state_dict",
        r"size mismatch for (?P<parameter>[\w.]{1,120}): copying a param",
        r"(?:Missing|Unexpected) key\(s\) in state_dict",
        r"loaded state dict (?:contains a parameter group|has a different number)",
        r"Mismatched (?:state_dict sizes|module state names)",
        r"Failed loading Parameter '(?P<parameter>[^']{1,120})' from saved params",
        r"Parameter '?\S{1,120} is missing in file",
        r"Trying to set a tensor of shape .{1,200}\(which has shape",
        r"(?:unexpected key \S{1,120}|missing keys) in state_dict",
        r"While copying the parameter named",
        r"cannot find the tensor named",
    ],
)

MODEL_VERSION_UNSUPPORTED = Fault(
    "model-version-unsupported",
    cause="The model was saved with a newer IR version or opset than this runtime reads.",
    fix="Upgrade ONNX Runtime, or export again with a lower opset_version and model.ir_version.",
    sources=["https://github.com/microsoft/onnxruntime/issues/23770"],
    signatures=[
        r"Unsupported model IR version: (?P<ir_version>\d{1,3})"
        r"(?:, max supported IR version: (?P<max_ir_version>\d{1,3}))?",
        r"Unknown model file format version",
        r"Opset (?P<opset>\d{1,3}) is under development",
        r"support for models stamped with (?:official released onnx )?opset",
        r"ir_version \d{0,3} ?is higher than the checker",
        r"Attempted to read a PyTorch file with version",
        r"ORT format model version \S{1,9} is not supported",
    ],
    hints=[
        r"No Op registered for \w{1,60} with domain_version of",
        r"Unsupported ONNX opset version",
        r"Could not find an implementation for (?:the node )?\S{1,60}\(\d{1,2}\)",
    ],
    next=["reprogate doctor"],
)

MODEL_FILE_UNREADABLE = Fault(
    "model-file-unreadable",
    cause="The model file is absent, cut short, or something else, such as a Git LFS pointer.",
    fix="Check its size and first bytes, and download it again (git lfs pull).",
    sources=["https://github.com/levihsu/OOTDiffusion/issues/118"],
    signatures=[
        r"(?i)protobuf parsing failed",
        r"INVALID_PROTOBUF",
        r"Load model .{1,400} failed\. File doesn't exist",
        r"Error parsing message with type 'onnx\.",
        r"(?:ModelProto does not have a graph|No graph was found in the protobuf)",
        r"PytorchStreamReader failed (?:reading|locating)",
        r"invalid load key, ",
        r"Error while deserializing header",
        r"Unable to load weights from pytorch checkpoint file",
        r"unexpected EOF, expected \d{1,20} more bytes",
        r"pickle data was truncated",
        r"Invalid magic number; corrupt file",
        r"open file failed because of errno 2 on fopen",
        r"Invalid NDArray file format",
        r"(?:no file|have a file) named pytorch_model\.bin",
        r"(?:NO_SUCHFILE|ErrorCode:(?:NoSuchFile|InvalidProtobuf))",
    ],
    hints=[
        r"(?:torch|_legacy_load|pickle).{0,400}EOFError: Ran out of input",
        r"DecodeError: Error parsing message",
    ],
)

BACKEND_DIVERGENCE = Fault(
    "backend-divergence",
    cause="From the same weights and batches, two backends computed different losses or logits.",
    fix=(
        "Give both optimizers the same epsilon and weight decay, set adam_mode to 0 on ORT's AdamW "
        "node, and check that every parameter is in requires_grad."
    ),
    signatures=[r"torch and ORT disagree", r"CPU and GPU disagree"],
)

NOT_LEARNING = Fault(
    "not-learning",
    cause="Training ends without an error, but the model does not learn data that it should.",
    fix=(
        "Check that the optimizer steps, that labels and texts stay in step, and that predictions "
        "come in the eval rows' order, as label names."
    ),
    shows_as=[r"the model (?:does not learn|learns less)", r"lost class", r"NaN loss"],
)
