"""Pure functions from results to HTML. They escape every text, label and piece of evidence."""
