// The same model, trained only on rows with a text and a label. Key 0 is never used as an index.

using Microsoft.ML;
using Microsoft.VisualBasic.FileIO;

static class Fixed
{
    public static string[] Run(string trainPath, string evalPath)
    {
        var rows = Read(trainPath);
        var usable = rows.Where(row => HasLabel(row) && !string.IsNullOrWhiteSpace(row.Text)).ToList();
        Console.WriteLine($"dropped {rows.Count - usable.Count} rows with no label or no text");
        if (usable.DistinctBy(row => row.Label).Count() < 2)
            throw new InvalidDataException($"{trainPath} has usable rows of fewer than two classes");

        var ml = new MLContext(seed: 0);
        var train = ml.Data.LoadFromEnumerable(usable);
        var keys = Classifier.FitKeys(ml, train);
        var model = Classifier.Fit(ml, keys.Transform(train));
        var eval = ml.Data.LoadFromEnumerable(Read(evalPath));
        var scored = Classifier.Score(ml, model, keys.Transform(eval));

        var known = scored.Where(row => row.Key != 0).ToList();
        var right = known.Count(row => row.Key == row.PredictedLabel);
        Console.WriteLine($"{right} of {known.Count} rows right");
        Console.WriteLine($"left out {scored.Count - known.Count} rows with a blank or unseen label");
        return scored.Select(row => row.PredictedName).ToArray();
    }

    // To MapValueToKey, the "NaN" that an export leaves for a missing label is one more class.
    static bool HasLabel(Row row) =>
        !string.IsNullOrWhiteSpace(row.Label) && !row.Label.Equals("NaN", StringComparison.OrdinalIgnoreCase);

    // LoadFromTextFile ends a row at a line break, even inside quotes.
    static List<Row> Read(string path)
    {
        using var parser = new TextFieldParser(path) { Delimiters = [","], TrimWhiteSpace = false };
        parser.ReadFields();  // the header
        var rows = new List<Row>();
        while (parser.ReadFields() is { } fields)
        {
            if (fields is not [var text, var label])
                throw new InvalidDataException($"row {rows.Count + 1} of {path} has {fields.Length} fields, not 2");
            rows.Add(new Row { Text = text, Label = label });
        }
        return rows;
    }
}
