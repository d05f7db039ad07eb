"""The stages that table formats share. Each format makes a `Table` of named columns, and `runs_of` finds the curves."""
