using System.Text.Json;

if (args is not [("ordinary" or "fixed") and var form, var train, var eval, var predictions])
{
    Console.Error.WriteLine("usage: Trainer ordinary|fixed TRAIN.csv EVAL.csv PREDICTIONS.json");
    return 2;
}

var labels = form == "ordinary" ? Ordinary.Run(train, eval) : Fixed.Run(train, eval);
File.WriteAllText(predictions, JsonSerializer.Serialize(labels));
return 0;
