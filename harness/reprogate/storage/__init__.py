"""Reading and writing files safely, with errors that name the file."""
