"""One module for each format. ``options.FORMATS`` lists them, and says what each must define."""
