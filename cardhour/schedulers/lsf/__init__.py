"""IBM Spectrum LSF 10.1, fix pack 3 and later."""
