"""The counting loops: cases and a plan in, shares above threshold out."""
