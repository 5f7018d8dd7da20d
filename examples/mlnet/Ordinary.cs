// Load, train, and print the class sizes and a confusion matrix, trusting every row.

using Microsoft.ML;
using Microsoft.ML.Data;

static class Ordinary
{
    public static string[] Run(string trainPath, string evalPath)
    {
        var ml = new MLContext(seed: 0);
        var train = Load(ml, trainPath);
        var keys = Classifier.FitKeys(ml, train);
        var keyed = keys.Transform(train);
        var classes = Classifier.ClassCount(keyed);
        PrintClassSizes(keyed, classes);

        var model = Classifier.Fit(ml, keyed);
        var scored = Classifier.Score(ml, model, keys.Transform(Load(ml, evalPath)));
        PrintConfusion(scored, classes);
        return scored.Select(row => row.PredictedName).ToArray();
    }

    static IDataView Load(MLContext ml, string path) =>
        ml.Data.LoadFromTextFile<Row>(path, separatorChar: ',', hasHeader: true, allowQuoting: true);

    static void PrintClassSizes(IDataView keyed, int classes)
    {
        var sizes = new int[classes];
        foreach (var key in keyed.GetColumn<uint>("Key"))
            sizes[key - 1]++;
        Console.WriteLine($"rows in each class: {string.Join(' ', sizes)}");
    }

    static void PrintConfusion(List<Scored> scored, int classes)
    {
        var confusion = Enumerable.Range(0, classes).Select(_ => new int[classes]).ToArray();
        foreach (var row in scored)
            confusion[row.Key - 1][row.PredictedLabel - 1]++;
        foreach (var counts in confusion)
            Console.WriteLine(string.Join('\t', counts));
    }
}
