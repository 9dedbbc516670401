"""Tables in, figures and a page of HTML out."""
