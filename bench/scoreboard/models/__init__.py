"""The whole models and the text that the tables run on."""
