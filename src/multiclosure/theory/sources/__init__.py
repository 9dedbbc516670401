"""Where a study's forward maps come from. Each source is one module, and implements `theory.Theory`."""

from multiclosure.theory.sources.arrays import Arrays
from multiclosure.theory.sources.builtin import Builtin
from multiclosure.theory.sources.fk_tables import FkTables
from multiclosure.theory.sources.loaded import Loaded
from multiclosure.theory.sources.pdf_theory import PdfTheory
from multiclosure.theory.sources.tables import TableTheory
from multiclosure.theory.sources.theory import THEORIES, Theory, theory_of

__all__ = ["THEORIES", "Arrays", "Builtin", "FkTables", "Loaded", "PdfTheory", "TableTheory", "Theory", "theory_of"]
