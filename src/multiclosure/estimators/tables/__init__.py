"""From a fitted study to the rows of the tables that judge its uncertainties."""
