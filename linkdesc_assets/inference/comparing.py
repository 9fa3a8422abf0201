"""How much a span's surroundings count beside the span itself."""

COMPARE_CONTEXT = 0.5
SENSES_CONTEXT = 1.0
