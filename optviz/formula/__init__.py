"""Formulas: from the text that people type to native values and derivatives."""
