"""From named columns to runs: which column is the step, the time, a label, a setting or a curve."""
