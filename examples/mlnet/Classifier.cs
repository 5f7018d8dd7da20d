// What both forms share: the row types, the label keys and the model.

using Microsoft.ML;
using Microsoft.ML.Data;
using Microsoft.ML.Trainers;

class Row
{
    [LoadColumn(0)] public string Text { get; set; } = "";
    [LoadColumn(1)] public string Label { get; set; } = "";
}

// Keys count the classes from 1. Key 0 stands for a label that is blank or was not seen in training.
class Scored
{
    public uint Key { get; set; }
    public uint PredictedLabel { get; set; }
    public string PredictedName { get; set; } = "";
}

static class Classifier
{
    public static ITransformer FitKeys(MLContext ml, IDataView train) =>
        ml.Transforms.Conversion.MapValueToKey("Key", nameof(Row.Label)).Fit(train);

    public static int ClassCount(IDataView keyed) =>
        (int)((KeyDataViewType)keyed.Schema["Key"].Type).Count;

    public static ITransformer Fit(MLContext ml, IDataView keyed)
    {
        var options = new SdcaMaximumEntropyMulticlassTrainer.Options
        {
            LabelColumnName = "Key",
            MaximumNumberOfIterations = 20,
            NumberOfThreads = 1,  // with more, no two runs are alike
        };
        return ml.Transforms.Text.FeaturizeText("Features", nameof(Row.Text))
            .AppendCacheCheckpoint(ml)
            .Append(ml.MulticlassClassification.Trainers.SdcaMaximumEntropy(options))
            .Append(ml.Transforms.Conversion.MapKeyToValue("PredictedName", "PredictedLabel"))
            .Fit(keyed);
    }

    public static List<Scored> Score(MLContext ml, ITransformer model, IDataView keyed) =>
        ml.Data.CreateEnumerable<Scored>(model.Transform(keyed), reuseRowObject: false).ToList();
}
