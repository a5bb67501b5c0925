"""How well pictures follow weighted references."""
